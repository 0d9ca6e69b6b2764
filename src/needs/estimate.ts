/** A model's memory from its parameter count. Pure. */

/** Bytes for each parameter. */
export const PRECISIONS = { fp32: 4, fp16: 2, bf16: 2, int8: 1, int4: 0.5 } as const;
/** Bytes of state for each parameter that is trained. */
export const OPTIMISERS = { adam: 8, adam8: 2, momentum: 4, sgd: 0 } as const;
/** Of a model's size, about what LoRA adapters add. */
export const ADAPTER_SHARE = 0.01;
/** For activations and the framework, which really depend on the batch and the sequence length. */
export const ALLOWANCE = 0.2;
/** On top of a measured peak, which sampling may have missed by a little. */
export const HEADROOM = 0.1;

export interface IModel {
  /** `adapters` trains a few added parameters beside frozen weights. */
  readonly work: 'inference' | 'adapters' | 'training';
  readonly parameters: number;
  readonly precision: keyof typeof PRECISIONS;
  readonly optimiser: keyof typeof OPTIMISERS;
}

export interface ITerm {
  readonly part: 'weights' | 'adapters' | 'gradients' | 'copy' | 'optimiser';
  readonly parameters: number;
  readonly bytesEach: number;
}

export interface IEstimate {
  readonly terms: readonly ITerm[];
  /** The sum of the terms. */
  readonly subtotal: number;
  /** With the allowance. */
  readonly total: number;
}

export function estimate({ work, parameters, precision, optimiser }: IModel): IEstimate {
  const size = PRECISIONS[precision];
  const terms: ITerm[] = [];
  const add = (part: ITerm['part'], count: number, bytesEach: number) =>
    bytesEach > 0 && terms.push({ part, parameters: count, bytesEach });
  add('weights', parameters, size);
  if (work === 'adapters') {
    const trained = Math.round(parameters * ADAPTER_SHARE);
    add('adapters', trained, PRECISIONS.fp32);
    add('gradients', trained, PRECISIONS.fp32);
    add('optimiser', trained, OPTIMISERS[optimiser]);
  } else if (work === 'training') {
    add('gradients', parameters, size);
    // Mixed precision applies its updates to a copy in FP32.
    add('copy', parameters, precision === 'fp32' ? 0 : PRECISIONS.fp32);
    add('optimiser', parameters, OPTIMISERS[optimiser]);
  }
  const subtotal = terms.reduce((sum, term) => sum + term.parameters * term.bytesEach, 0);
  return { terms, subtotal, total: subtotal * (1 + ALLOWANCE) };
}

/** As a need is typed, rounded up: to a tenth below 10, and to a whole unit from there. */
export function asNeed(bytes: number, unit: 'GB' | 'GiB'): string {
  const amount = bytes / (unit === 'GB' ? 1e9 : 2 ** 30);
  const steps = amount < 10 ? 10 : 1;
  // Without the nudge, 10 GiB and a tenth more would round up to 12.
  return `${Math.max(1, Math.ceil(amount * steps - 1e-9)) / steps} ${unit}`;
}
