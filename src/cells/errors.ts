/** Which errors are worth asking the server about. It has the last word. */

/** The cause comes first, or last after a relayed traceback. */
const END_LENGTH = 4000;
const SUSPECT =
  /cuda|cublas|cudnn|cusolver|cusparse|cufft|miopen|gpu|\bhip|\boom\b|out ?of ?memory|resource.?exhausted|invalid device/i;

export function shortened(evalue: string): string {
  return evalue.length > 2 * END_LENGTH
    ? `${evalue.slice(0, END_LENGTH)}\n${evalue.slice(-END_LENGTH)}`
    : evalue;
}

export function mayBeGPUs(ename: string, evalue: string): boolean {
  return SUSPECT.test(`${ename} ${evalue}`);
}
