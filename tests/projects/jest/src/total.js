const sums = require("./sum");

exports.total = (numbers) => numbers.reduce((a, b) => sums.sum(a, b), 0);
