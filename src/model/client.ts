import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

import type { ISnapshot } from '../tokens';
import type { ISeries } from './history';

const ROOT = 'gpu-select/v1';
const TIMEOUT_MS = 20_000;

/** What a user can pick. `default` is the absence of a choice. */
export type Choice =
  | { readonly mode: 'default' | 'all' | 'cpu' }
  | { readonly mode: 'devices'; readonly devices: readonly string[] };

/** The server's routes. A failure is thrown with the server's own message. */
export class Client {
  constructor(private readonly settings: ServerConnection.ISettings) {}

  snapshot(): Promise<ISnapshot> {
    return this.get('snapshot');
  }

  async history(): Promise<Record<string, ISeries>> {
    return (await this.get<{ devices: Record<string, ISeries> }>('history')).devices;
  }

  async choice(path: string): Promise<Choice> {
    const choice = await this.get<Choice & { source: string }>(choiceRoute(path));
    return choice.source === 'user' ? choice : { mode: 'default' };
  }

  async choose(path: string, choice: Choice): Promise<void> {
    await this.request(
      choiceRoute(path),
      choice.mode === 'default'
        ? { method: 'DELETE' }
        : { method: 'PUT', body: JSON.stringify(choice) }
    );
  }

  openStream(): WebSocket {
    const { wsUrl, token, appendToken } = this.settings;
    const query = appendToken && token ? `?token=${encodeURIComponent(token)}` : '';
    return new this.settings.WebSocket(URLExt.join(wsUrl, ROOT, 'stream') + query);
  }

  private async get<T>(route: string): Promise<T> {
    // Watching must not keep an idle server from being culled.
    const response = await this.request(`${route}?no_track_activity=1`, {});
    return (await response.json()) as T;
  }

  private async request(route: string, init: RequestInit): Promise<Response> {
    const response = await ServerConnection.makeRequest(
      `${URLExt.join(this.settings.baseUrl, ROOT)}/${route}`,
      { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) },
      this.settings
    );
    if (!response.ok) {
      throw await ServerConnection.ResponseError.create(response);
    }
    return response;
  }
}

function choiceRoute(path: string): string {
  return `choices/${path.split('/').map(encodeURIComponent).join('/')}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
