// Compiles src/ to dist/, as ES modules and as CommonJS. `npm pack` runs this.
import { execSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";

const { devDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
// npm uses the installed compiler, or fetches that one package if nothing is installed.
// Its own options, such as `npm pack --dry-run`, reach this script and must not apply to the fetch.
const npm = "npm exec --yes --no-dry-run --no-global";
const tsc = `${npm} --package typescript@${devDependencies.typescript} -- tsc --project tsconfig.build.json`;
// Standard output is kept for the tarball's name.
const options = { stdio: ["ignore", process.stderr, process.stderr] };

rmSync("dist", { recursive: true, force: true });
execSync(`${tsc} --outDir dist/esm`, options);
execSync(`${tsc} --outDir dist/cjs --module commonjs --moduleResolution bundler`, options);
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
