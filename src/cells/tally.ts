import type { IKernel } from '../tokens';

type Sample = Pick<IKernel, 'memory_used' | 'memory_peak' | 'utilization'>;

/** What a kernel used of its GPUs while one cell ran. */
export class Tally {
  peak = 0;

  private sum = 0;
  private count = 0;

  /** `before` is the last sample before the cell, if there is one. */
  constructor(private readonly before: Sample | undefined) {}

  get utilization(): number | null {
    return this.count > 0 ? this.sum / this.count : null;
  }

  get hasGrown(): boolean {
    return this.peak > (this.before?.memory_used ?? Infinity);
  }

  during(sample: Sample): void {
    this.after(sample);
    if (sample.utilization !== null && sample.memory_used) {
      this.sum += sample.utilization;
      this.count++;
    }
  }

  /** Memory stays taken when a cell ends, and may be sampled only then. Its load does not. */
  after({ memory_used: used, memory_peak: peak }: Sample): void {
    // The server samples while this tab is hidden too, and a new record must be this cell's.
    const isRecord = (peak ?? 0) > (this.before?.memory_peak ?? Infinity);
    this.peak = Math.max(this.peak, used ?? 0, (isRecord && peak) || 0);
  }
}
