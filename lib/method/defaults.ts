export const DEFAULT_ALPHAS: readonly number[] = [-3, -2, -1, 0, 1, 2, 3];
export const DEFAULT_SIGMA = 1;

/** The block that ends at `share` of the depth. llama.cpp's control vectors have no slot for block 0. */
export const layerAt = (layers: number, share: number): number => Math.max(1, Math.round(share * layers) - 1);

/** Steering in the first half of a model does little, and near its end it only swaps words. */
export const defaultLayer = (layers: number): number => layerAt(layers, 0.75);

/** Along the prompt's own direction, α = −2 is the reference's activation, and α = −3 half as far again. */
export const OWN_SPACING = 0.5;
/** Its neighbours differ in what they answer, not by a shade, so they get little of the weight. */
export const OWN_SIGMA = 0.35;
/** Every block after the steered one reads the stance again, and copies a suggested answer back in. */
export const ownDirectionLayer = (layers: number): number => layers - 1;
