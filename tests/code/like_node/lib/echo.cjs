process.on("message", (message) => process.send({ got: message }));
