const { addon } = require('../../dist/native/load.js');

/**
 * Makes the sampler give the tokens of `pieces` and then end the turn, again for each reply, until the test ends.
 * A string is one token for each byte, and a number is a token's id.
 */
function scriptReplies(model, pieces) {
  const tokens = pieces.flatMap((piece) => (typeof piece === 'string' ? [...Buffer.from(piece)] : [piece]));
  const written = new WeakMap();
  return jest.spyOn(addon(), 'sample').mockImplementation(async (_, sampler) => {
    const at = written.get(sampler) ?? 0;
    written.set(sampler, at + 1);
    const end = at === tokens.length;
    return { token: tokens[at] ?? 0, end, bytes: end ? Buffer.alloc(0) : model.tokenBytes(tokens[at]) };
  });
}

module.exports = { scriptReplies };
