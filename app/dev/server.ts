// The server as `stepstream dev` starts it. It must not outlive that command, even one that is killed.
process.once('disconnect', () => process.kill(process.pid, 'SIGTERM'));
await import('../cli.ts');
