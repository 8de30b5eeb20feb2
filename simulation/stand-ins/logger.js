import { Log as RealLog } from '../../app/telemetry/logger.ts';
import { current } from '../scheduler.js';

export class Log extends RealLog {
  constructor(level, redact) {
    super(level, redact, { writableLength: 0, write: (line) => current.onLog(JSON.parse(line)) });
  }
}
