expect.extend({ toBeEven: (number: number) => ({ pass: number % 2 === 0, message: () => "odd" }) });
