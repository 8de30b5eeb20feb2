import { render } from 'preact';
import { App } from './parts/app.tsx';
import { openFromAddress, start } from './state/navigation.ts';

addEventListener('hashchange', openFromAddress);
start();
render(<App />, document.body);
