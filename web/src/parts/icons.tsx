const PATHS = {
  ok: "M3.5 8.5l3 3 6-7",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.5v3M8 11.5v.01",
  critical: "M5.5 1.8h5l3.7 3.7v5l-3.7 3.7h-5l-3.7-3.7v-5zM8 5v3.5M8 11v.01",
  overflow: "M8 1.8a6.2 6.2 0 100 12.4A6.2 6.2 0 008 1.8zM5.8 5.8l4.4 4.4m0-4.4l-4.4 4.4",
  loop: "M2.5 7.5V7a3 3 0 013-3H13m-2-2l2 2-2 2M13.5 8.5V9a3 3 0 01-3 3H3m2 2l-2-2 2-2",
  cache: "M8 1.8a6.2 6.2 0 100 12.4A6.2 6.2 0 008 1.8zM8 4.5V8l2.3 1.5",
  failed: "M4 4l8 8m0-8l-8 8",
  compaction: "M2.5 8h11M8 1.5v4m-2-2l2 2 2-2M8 14.5v-4m-2 2l2-2 2 2",
  prompt: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  tool_call: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
  run_started: "M5 3l8 5-8 5z",
  run_ended: "M4 4h8v8H4z",
  child: "M4 2.5V8a2 2 0 002 2h7m-2.5-2.5L13 10l-2.5 2.5",
  previous: "M10 3.5L5.5 8l4.5 4.5",
  next: "M6 3.5L10.5 8 6 12.5",
  ascending: "M8 13V3M4.5 6.5L8 3l3.5 3.5",
  descending: "M8 3v10M4.5 9.5L8 13l3.5-3.5",
  swap: "M2.5 5H13m-2.5-2.5L13 5l-2.5 2.5M13.5 11H3m2.5-2.5L3 11l2.5 2.5",
  light:
    "M8 5.2a2.8 2.8 0 100 5.6 2.8 2.8 0 000-5.6zM8 1.3v1.2m0 11v1.2M1.3 8h1.2m11 0h1.2M3.3 3.3l.8.8m7.8 7.8l.8.8m0-9.4l-.8.8m-7.8 7.8l-.8.8",
  dark: "M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7z",
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
