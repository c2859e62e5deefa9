export default ({ provide }) => provide("port", 1234);
