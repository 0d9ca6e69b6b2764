import { DisposableDelegate, type IDisposable } from '@lumino/disposable';
import { Signal } from '@lumino/signaling';

import type { IGPUMonitor, ISnapshot } from '../tokens';
import type { Client } from './client';
import { History } from './history';
import { Stream } from './stream';

/** Switching between notebooks ends one watch just before the next begins. */
const LINGER_MS = 1000;
/** A snapshot further behind than this is not late: the server's clock was set back. */
const LATE_SECONDS = 3;

/** The one snapshot that every surface shows, fed by one stream while any of them is visible. */
export class Monitor implements IGPUMonitor {
  readonly changed = new Signal<this, void>(this);
  readonly history = new History();
  snapshot: ISnapshot | null = null;
  connection: 'closed' | 'connecting' | 'live' | 'lost' = 'closed';
  /** Why the server could not be read, while the connection is lost. */
  error: unknown = null;

  private readonly stream: Stream;
  private watchers = 0;
  private linger: ReturnType<typeof setTimeout> | undefined;

  constructor(private readonly client: Client) {
    this.stream = new Stream(() => client.openStream(), {
      received: (snapshot, first) => this.onReceived(snapshot, first),
      lost: () => this.onLost()
    });
    document.addEventListener('visibilitychange', () => this.followDemand());
  }

  get isLive(): boolean {
    return this.connection === 'live';
  }

  /** Whether the figures must be marked as old. */
  get isOld(): boolean {
    return this.connection === 'lost' || this.snapshot?.status.stale === true;
  }

  watch(): IDisposable {
    this.watchers++;
    this.followDemand();
    return new DisposableDelegate(() => {
      this.watchers--;
      clearTimeout(this.linger);
      this.linger = setTimeout(() => this.followDemand(), LINGER_MS);
    });
  }

  /** Ask for a snapshot that reflects every request answered so far. */
  async refresh(): Promise<ISnapshot> {
    const snapshot = await this.client.snapshot();
    this.error = null;
    this.accept(snapshot);
    return snapshot;
  }

  /** Read the GPUs now, and reconnect without waiting for the back-off. */
  async checkAgain(): Promise<void> {
    if (this.connection === 'lost') {
      this.stream.start();
    }
    await this.diagnose();
  }

  private followDemand(): void {
    const wanted = this.watchers > 0 && document.visibilityState !== 'hidden';
    if (wanted && this.connection === 'closed') {
      this.connection = 'connecting';
      this.stream.start();
    } else if (!wanted && this.connection !== 'closed') {
      this.connection = 'closed';
      this.stream.stop();
      this.changed.emit();
    }
  }

  private onReceived(snapshot: ISnapshot, first: boolean): void {
    this.connection = 'live';
    this.error = null;
    this.accept(snapshot);
    if (first) {
      this.client.history().then(
        devices => this.history.seed(devices),
        error => console.warn('GPU charts start empty, as their history did not load:', error)
      );
    }
  }

  private onLost(): void {
    this.connection = 'lost';
    this.changed.emit();
    // A browser never says why a WebSocket failed, but a plain request does.
    void this.diagnose();
  }

  private async diagnose(): Promise<void> {
    try {
      await this.refresh();
    } catch (error) {
      this.error = error;
      this.changed.emit();
    }
  }

  private accept(snapshot: ISnapshot): void {
    // The stream and a request can overtake each other.
    const behind = (this.snapshot?.time ?? 0) - snapshot.time;
    if (behind <= 0 || behind > LATE_SECONDS) {
      this.snapshot = snapshot;
      this.history.extend(snapshot);
    }
    this.changed.emit();
  }
}
