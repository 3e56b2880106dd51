const { RecentlyUsed } = require('../dist/io/recently-used.js');

test('what was least recently set or read is forgotten once the sizes pass the limit', () => {
  const cache = new RecentlyUsed(6, ({ length }) => length);
  for (const key of 'aabc') cache.set(key, key + key);
  cache.get('a');
  cache.set('d', 'ddd');
  expect([...'abcd'].map((key) => cache.get(key))).toEqual(['aa', undefined, undefined, 'ddd']);
});
