exports.where = () => "mocked";
