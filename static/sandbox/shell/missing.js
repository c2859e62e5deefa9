// What to tell the model of a command that is not there.

const ADVICE = [
  [
    "curl wget ssh scp ping nc",
    "There is no network. The web_fetch tool reads pages, and pip and npm get packages.",
  ],
  ["gh", "There is no network. Use the forge tools."],
  ["make just tox nox", "Read its file, and run the commands in it yourself."],
  ["apt apt-get apk brew conda docker podman sudo", "Only pip and npm install anything here."],
  ["bun deno", "Use node, which also runs TypeScript, and npm."],
  ["perl", "Use sed, awk or python."],
  ["tar gzip gunzip zcat zip unzip", "Use `python -m tarfile`, `python -m gzip` or `python -m zipfile`."],
  ["patch", "Use the fs_edit tool."],
  [
    "cargo rustc rustup go gofmt gcc g++ cc c++ clang cmake java javac mvn gradle kotlinc dotnet ruby gem bundle " +
      "php composer swift zig elixir mix ghc lua Rscript",
    "Only Python and JavaScript run here. Check such code by reading it, and say in your answer that it is untested.",
  ],
];

/** @param {string} command */
export function explainMissing(command) {
  const advice = ADVICE.find(([commands]) => commands.split(" ").includes(command))?.[1];
  return advice
    ? `bash: ${command} is not available in the sandbox. ${advice}\n`
    : `bash: ${command}: command not found. If a package has it, use \`npx ${command}\` or \`pip install\`.\n`;
}
