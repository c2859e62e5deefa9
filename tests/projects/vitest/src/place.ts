export const where = () => "real";
