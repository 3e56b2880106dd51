declare module 'node-gyp-build' {
  const load: { (folder: string): unknown; path(folder: string): string };
  export = load;
}
