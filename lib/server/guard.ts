// Who may use the server. A web page can reach loopback, so that alone is not enough.
import { createHash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import type { MiddlewareHandler } from 'hono';
import { ApiError } from './errors.js';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export const isLoopback = (host: string): boolean =>
  host === 'localhost' || (isIP(host) > 0 && LOOPBACK.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4'));

/**
 * A page that rebinds its own name to this machine sends that name as Host, which an address can't be made to do.
 * Any other page gives itself away by Origin.
 */
export function checkCaller(hosts: readonly string[], origins: readonly string[]): MiddlewareHandler {
  const names = ['localhost', ...hosts].map((name) => name.toLowerCase());
  return (context, next) => {
    const host = context.req.header('host')?.toLowerCase() ?? '';
    const name = host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
    if (!isIP(name) && !names.includes(name)) {
      throw new ApiError(403, 'host_not_allowed', 'This Host is not allowed. Name it with --allow-host.');
    }
    const origin = context.req.header('origin');
    if (origin !== undefined && ![`http://${host}`, `https://${host}`, ...origins].includes(origin)) {
      throw new ApiError(
        403,
        'origin_not_allowed',
        'This Origin is not allowed. Name it with --allow-origin.',
      );
    }
    return next();
  };
}

const digest = (text: string) => createHash('sha256').update(text).digest();

export function checkKey(key: string | undefined): MiddlewareHandler {
  return (context, next) => {
    const given = /^Bearer +(.*)$/i.exec(context.req.header('authorization') ?? '')?.[1] ?? '';
    if (key !== undefined && !timingSafeEqual(digest(given), digest(key))) {
      throw new ApiError(
        401,
        'invalid_api_key',
        'The API key is missing or wrong. Send it as "Authorization: Bearer KEY".',
      );
    }
    return next();
  };
}
