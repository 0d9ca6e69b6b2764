import fc from 'fast-check';
import { expect, test } from 'vitest';

import { asNeed, estimate, type IModel } from './estimate';

const SEED = { seed: 5 };
const models = fc.record<IModel>({
  work: fc.constantFrom('inference', 'adapters', 'training'),
  parameters: fc.integer({ min: 1e3, max: 1e12 }),
  precision: fc.constantFrom('fp32', 'fp16', 'bf16', 'int8', 'int4'),
  optimiser: fc.constantFrom('adam', 'adam8', 'momentum', 'sgd')
});

test.each([
  ['inference', 'bf16', 14e9],
  ['inference', 'int4', 3.5e9],
  ['adapters', 'fp16', 15.12e9],
  ['training', 'fp32', 112e9],
  ['training', 'bf16', 112e9]
] as const)('%s of 7 billion parameters in %s takes %d bytes', (work, precision, bytes) => {
  expect(estimate({ work, precision, parameters: 7e9, optimiser: 'adam' }).subtotal).toBe(bytes);
});

test('more work or more parameters never takes less', () => {
  fc.assert(
    fc.property(models, fc.nat(), (model, more) => {
      const total = (change: Partial<IModel>) => estimate({ ...model, ...change }).total;
      expect(total({ work: 'adapters' })).toBeGreaterThan(total({ work: 'inference' }));
      expect(total({ work: 'training' })).toBeGreaterThan(total({ work: 'adapters' }));
      expect(total({ parameters: model.parameters + more })).toBeGreaterThanOrEqual(total({}));
    }),
    SEED
  );
});

test('a need is rounded up, by less than a unit, and has no stray digits', () => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 1e13 }), bytes => {
      const need = asNeed(bytes, 'GB');
      expect(need).toMatch(/^\d+(\.\d)? GB$/);
      expect(parseFloat(need) * 1e9 - bytes).toBeGreaterThan(-2);
      expect(parseFloat(need) * 1e9 - bytes).toBeLessThan(1e9);
    }),
    SEED
  );
  expect(asNeed(10 * 2 ** 30 * 1.1, 'GiB')).toBe('11 GiB');
});
