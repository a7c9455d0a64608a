// What the server says of a map spec.

export type Options = Record<string, string | string[] | null>;

export interface MappingSummary {
  name: string;
  enabled: boolean;
  files: string[];
  keys: string[] | null;
  transformations: number;
  classes: string[];
}

export interface Source {
  place: string;
  imports: number;
  waiting: number;
  mappings: MappingSummary[];
  /** How it is read. A source that another system's mapping names has none. */
  options?: Options;
}

export interface HeldShape {
  name: string;
  count: number;
  imports: string[];
  fields: string[];
  remarks: string[];
  /** The mappings that cover it. */
  mappings: string[];
}

export interface Upload {
  name: string;
  size: number;
  time: string;
  /** The place of the source that it is read as. */
  source: number | null;
}

export interface MapSpec {
  stamp: string;
  file: string;
  takes_uploads: boolean;
  sources: Source[];
  /** The keys for reading, and the policies, that the spec states for all its sources. */
  defaults: Options;
  own_mappings: string[];
  uploads: Upload[];
  skipped: number;
  shapes: HeldShape[];
}
