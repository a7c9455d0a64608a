// Builds the pages into the Python package, where they are committed, so that installing quadflow needs no Node.js.
//   --check   only fails if what is committed is not what the sources give
//   --vendor  bundles the libraries instead, with their licences
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const STATIC = "../src/quadflow/web/static";
const COMMON = { bundle: true, minify: true, format: "esm", legalComments: "none" };

// The libraries are a file of their own, so the pages' build depends on nothing but their sources and esbuild.
const librariesApart = {
  name: "libraries apart",
  setup(builder) {
    builder.onResolve({ filter: /^[^.]/ }, () => ({ path: "./vendor/libraries.js", external: true }));
  },
};

async function buildPages(onlyCheck) {
  const { outputFiles } = await build({
    ...COMMON,
    entryPoints: ["./src/app.tsx", "./src/style.css"].map((source) => ({ in: source, out: "app" })),
    outdir: STATIC,
    plugins: [librariesApart],
    write: false,
  });
  for (const { path, text } of outputFiles) {
    if (!onlyCheck) writeFileSync(path, text);
    if (readFileSync(path, "utf8") !== text) throw new Error(`${path} is out of date. Run \`make pages\`.`);
  }
}

async function buildLibraries() {
  const outfile = `${STATIC}/vendor/libraries.js`;
  const { metafile } = await build({ ...COMMON, entryPoints: ["vendor.js"], outfile, metafile: true });
  const folders = Object.keys(metafile.inputs).map((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0]);
  const licences = [...new Set(folders.filter(Boolean))].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    return `== ${name} ${version}\n\n${readFileSync(`${folder}/${licence}`)}`;
  });
  writeFileSync(`${STATIC}/vendor/LICENSES.txt`, licences.join("\n"));
}

await (process.argv.includes("--vendor") ? buildLibraries() : buildPages(process.argv.includes("--check")));
