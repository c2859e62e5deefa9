expect.extend({ toBeEven: (number) => ({ pass: number % 2 === 0, message: () => "odd" }) });
