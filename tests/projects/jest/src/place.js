exports.where = () => "real";
