export interface Progress {
  stage: 'download' | 'import' | 'quantize' | 'load' | 'extract' | 'calibrate' | 'evaluate';
  /** Bytes for `download` and `import`; otherwise steps of about equal length. */
  done: number;
  total: number;
}

/** Lets the caller follow and cancel something long. */
export interface Watch {
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}
