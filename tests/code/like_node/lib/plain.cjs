exports.named = "named";
