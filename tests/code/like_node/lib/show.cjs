/** Prints what each function gives or throws, one after another. */
module.exports = async (cases) => {
  for (const [name, action] of Object.entries(cases)) {
    try {
      console.log(name, await action());
    } catch (error) {
      console.log(name, "throws", error.code, error.message);
    }
  }
};
