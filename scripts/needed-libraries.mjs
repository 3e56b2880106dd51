// Holds the Linux binaries to what Debian 12 and Ubuntu 22.04 have, with no libgomp.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';

const SYSTEM = /^(ld-linux-.*|lib(c|m|dl|pthread|gcc_s|stdc\+\+)\.so\.\d)$/;
const NEWEST = { GLIBC: '2.35', GLIBCXX: '3.4.30' };

/** A GPU module also needs the platform package's ggml, and what its vendor installs. */
const FOR_MODULES = {
  cuda: /^lib(ggml-base|cuda|cudart|cublas)\.so/,
  vulkan: /^lib(ggml-base|vulkan)\.so/,
};

export function checkLinuxBinaries(folder, backend) {
  const files = readdirSync(folder);
  for (const file of files) {
    const listing = execFileSync('readelf', ['--dynamic', '--version-info', join(folder, file)], {
      encoding: 'utf8',
    });
    for (const [, library] of listing.matchAll(/\(NEEDED\).*\[(.*)\]/g)) {
      if (!files.includes(library) && !SYSTEM.test(library) && !FOR_MODULES[backend]?.test(library))
        throw new Error(`${file} needs ${library}, which users may lack.`);
    }
    for (const [, name, version] of listing.matchAll(/Name: (GLIBC|GLIBCXX)_([\d.]+)/g)) {
      if (version.localeCompare(NEWEST[name], 'en', { numeric: true }) > 0)
        throw new Error(`${file} needs ${name} ${version}, but ${NEWEST[name]} is the limit.`);
    }
  }
}
