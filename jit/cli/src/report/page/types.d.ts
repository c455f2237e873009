// The data that the Rust modules in the folder above embed in the page.

/** From overview.rs. */
interface Overview {
  title: string;
  functions: Summary[];
  functionCount: number;
  leftOut: { reason: string; count: number; names: string[] }[];
  work: number;
  calls: { from: number; to: number; count: number; indirect: boolean }[];
  events: TierEvent[];
  eventCount: number;
  passes: Record<string, string>;
}

interface Summary {
  name: string;
  calls: number;
  work: number;
  size: number;
  sampled: boolean;
}

interface TierEvent {
  micros: number;
  kind: string;
  name: string;
  function: number | null;
}

/** From history.rs, graphs.rs and sources.rs. */
interface PassHistory {
  blocks: Block[];
  lines: [text: string, source: number | null][];
  sources: { files: string[]; lines: [file: number, line: number, text: string | null][] };
  steps: Step[];
  failure: string | null;
}

interface Step {
  pass: string;
  graph: number[] | null;
  blockCount: number;
  size: number;
  work: number;
  remarks: { applied: boolean; block: number; source: number | null; message: string }[];
  remarkCount: number;
}

interface Block {
  id: number;
  count: number;
  size: number;
  lines: number[];
  edges: [target: number, count: number][];
  follows: number | null;
  sealed: boolean;
}
