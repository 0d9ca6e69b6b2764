import { expect, test } from 'vitest';

import { Tally } from './tally';

const sample = (used: number | null, peak: number | null, utilization: number | null = null) => ({
  memory_used: used,
  memory_peak: peak,
  utilization
});

test("an earlier cell's peak is not this one's, and load after it does not count", () => {
  const tally = new Tally(sample(2, 9));
  tally.during(sample(4, 9, 60));
  tally.during(sample(3, 9, 80));
  tally.after(sample(5, 9, 0));
  expect([tally.peak, tally.utilization, tally.hasGrown]).toEqual([5, 70, true]);
});

test('a record that only the server saw is the peak, and unknown load is not 0', () => {
  const tally = new Tally(sample(2, 2));
  tally.during(sample(2, 8));
  expect([tally.peak, tally.utilization]).toEqual([8, null]);
});
