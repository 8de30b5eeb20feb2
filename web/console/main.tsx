import { render } from 'preact';
import { Console, start } from './console.tsx';

start();
render(<Console />, document.body);
