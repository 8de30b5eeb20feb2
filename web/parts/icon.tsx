const PATHS = {
  menu: 'M4 7h16M4 12h16M4 17h16',
  plus: 'M12 5v14M5 12h14',
  close: 'M6 6l12 12M18 6L6 18',
  check: 'M5 13l4 4L19 7',
  up: 'M12 19V5M6 11l6-6 6 6',
  down: 'M12 5v14M6 13l6 6 6-6',
  left: 'M15 6l-6 6 6 6',
  right: 'M9 6l6 6-6 6',
  stop: 'M7 7h10v10H7z',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  edit: 'M4 20l1-4L16 5l3 3L8 19zM14 7l3 3',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  again: 'M20 4v5h-5M19.5 9A8 8 0 1 0 20 13',
  terminal: 'M5 7l5 5-5 5M13 17h6',
  image: 'M4 5h16v14H4zM4 16l5-5 5 5 2-2 4 4M15.5 9h.01',
  sliders: 'M4 8h9M17 8h3M4 16h3M11 16h9M15 5v6M9 13v6',
  key: 'M11 12a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0h10v4M17 12v3',
  leave: 'M10 4H5v16h5M10 12h10M16 8l4 4-4 4',
  theme: 'M20 14A8 8 0 1 1 10 4a6.5 6.5 0 0 0 10 10z',
  clip: 'M19 12l-7 7a4.6 4.6 0 0 1-6.5-6.5l7.5-7.5a3 3 0 0 1 4.3 4.3l-7.5 7.5a1.5 1.5 0 0 1-2.1-2.1L14 8.5',
  file: 'M6 3h8l5 5v13H6zM14 3v5h5',
  warning: 'M12 4l9 16H3zM12 10v4M12 17h.01',
  agent: 'M5 8h14v11H5zM12 8V4M9 13v1M15 13v1',
  inbox: 'M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5',
  plug: 'M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4',
  chart: 'M4 4v16h16M9 16v-5M13.5 16V7M18 16v-7',
  book: 'M5 18V6a2 2 0 0 1 2-2h12v12H7a2 2 0 0 0 0 4h12M9 8h6',
  'thumb-up': 'M8 11l4-7a2 2 0 0 1 2 2v4h6l-2 10H8zM8 11H4v9h4',
  'thumb-down': 'M16 13l-4 7a2 2 0 0 1-2-2v-4H4L6 4h10zM16 13h4V4h-4',
  pause: 'M9 6v12M15 6v12',
  spinner: 'M12 4a8 8 0 1 1-8 8',
};

export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }) => (
  <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
