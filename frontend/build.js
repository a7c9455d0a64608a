// Bundles vendor.js for the pages, with the licence of every package that went into it.
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const target = "../src/quadflow/web/static/vendor";
const { metafile } = buildSync({
  entryPoints: ["vendor.js"],
  outfile: `${target}/libraries.js`,
  bundle: true,
  minify: true,
  format: "esm",
  legalComments: "none",
  metafile: true,
});
const folders = Object.keys(metafile.inputs).map((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0]);
const licences = [...new Set(folders.filter(Boolean))].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`));
  const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  return `== ${name} ${version}\n\n${readFileSync(`${folder}/${licence}`)}`;
});
writeFileSync(`${target}/LICENSES.txt`, licences.join("\n"));
