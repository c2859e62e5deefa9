module.exports = {
  moduleNameMapper: { "^@/(.*)$": "<rootDir>/src/$1" },
  setupFilesAfterEnv: ["<rootDir>/test/setup.js"],
  collectCoverage: true,
  maxWorkers: 2,
};
