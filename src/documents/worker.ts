import { serveJobs } from '../support/process-jobs.ts';
import type { Findings } from './inspection.ts';

export type Job = { format: 'pdf' | 'office' } | { format: 'text'; isPartial: boolean };

// Each format's libraries are loaded with its first file.
serveJobs<Job, Findings>(async (job, bytes) => {
  switch (job.format) {
    case 'text':
      return (await import('./text.ts')).readPlainText(bytes, job.isPartial);
    case 'pdf':
      return (await import('./pdf.ts')).readPdf(bytes);
    case 'office':
      return (await import('./office.ts')).readOffice(bytes);
  }
});
