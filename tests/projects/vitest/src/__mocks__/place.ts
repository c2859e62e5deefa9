export const where = () => "mocked";
