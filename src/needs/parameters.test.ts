import fc from 'fast-check';
import { expect, test } from 'vitest';

import { parseParameters } from './parameters';

const SEED = { seed: 5 };

test.each(['1.5B', ' 1.5 b ', '1,5B', '1.5 Billion', '1500M', '1.5e9', '1 500 000 000', '.0015T'])(
  '%j is 1.5 billion',
  text => expect(parseParameters(text)).toBe(1.5e9)
);

test.each(['', '7', 'B', '-7B', '7GB', '8x7B', '1.2.3M', '7,00,0', '1e99', '7 constructor'])(
  '%j is refused',
  text => expect(parseParameters(text)).toBeNull()
);

test('a count reads the same however it is written', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1e3, max: 1e13 }), count => {
      const forms = [
        `${count}`,
        count.toLocaleString('en'),
        count.toExponential(),
        `${count / 1e6}M`
      ];
      expect(forms.map(parseParameters)).toEqual(forms.map(() => count));
    }),
    SEED
  );
});

test('any text gives a whole number or nothing', () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...'0179.,_ e+-kMBt') }), text => {
      expect(Number.isSafeInteger(parseParameters(text) ?? 0)).toBe(true);
    }),
    SEED
  );
});
