import { count } from "../kit/text";
import type { VersionSize } from "../project";

interface Props {
  versions: VersionSize[];
  width?: number;
  height?: number;
}

/** The versions come newest first. */
export function SizePlot({ versions, width = 130, height = 28 }: Props) {
  const top = Math.max(1, ...versions.map((version) => version.size));
  const points = versions.map((version, age) => ({
    version,
    x: width - 4 - ((width - 8) * age) / Math.max(versions.length - 1, 1),
    y: height - 4 - ((height - 8) * version.size) / top,
  }));
  return (
    <svg class="plot" width={width} height={height} role="img" aria-label="Size over versions">
      <line class="axis" x1="0" x2={width} y1={height - 4} y2={height - 4} />
      <polyline points={points.map(({ x, y }) => `${x},${y}`).join(" ")} />
      {points.map(({ version, x, y }) => (
        <circle cx={x} cy={y} r="2.5">
          <title>
            Version {version.number}: {count(version.size, "quad")}
          </title>
        </circle>
      ))}
    </svg>
  );
}
