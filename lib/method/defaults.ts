export const DEFAULT_ALPHAS: readonly number[] = [-3, -2, -1, 0, 1, 2, 3];
export const DEFAULT_SIGMA = 1;

/** The block that ends at `share` of the depth. llama.cpp's control vectors have no slot for block 0. */
export const layerAt = (layers: number, share: number): number => Math.max(1, Math.round(share * layers) - 1);

/** Steering in the first half of a model does little, and near its end it only swaps words. */
export const defaultLayer = (layers: number): number => layerAt(layers, 0.75);
