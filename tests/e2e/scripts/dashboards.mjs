// Type-checks each dashboard, panel and query against Grafana's Foundation SDK, whose types are
// generated from Grafana's schemas. Run it in a folder where the SDK and TypeScript are installed.
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";

const modules = ["dashboard", "prometheus", "stat", "table", "timeseries", "xychart"];
const lines = [
  ...modules.map((name) => `import type * as ${name} from "@grafana/grafana-foundation-sdk/${name}";`),
  // JSON spells enums as text and leaves defaults out. Unknown keys and wrong values still fail.
  "type Json<T> = 0 extends 1 & T ? any : T extends string ? `${T}` : T extends (infer E)[] ? Json<E>[] : T extends object ? { [K in keyof T]?: Json<T[K]> | null } : T;",
];
const check = (type, value) => value && lines.push(`const value${lines.length}: Json<${type}> = ${JSON.stringify(value)};`);

for (const file of readdirSync(process.argv[2])) {
  const { panels, ...dashboard } = JSON.parse(readFileSync(`${process.argv[2]}/${file}`));
  check("dashboard.Dashboard", dashboard);
  for (const { targets = [], ...panel } of panels) {
    check(panel.type === "row" ? "dashboard.RowPanel" : "dashboard.Panel", panel);
    check(`${panel.type}.Options`, panel.options);
    check(`${panel.type}.FieldConfig`, panel.fieldConfig?.defaults.custom);
    targets.forEach((target) => check("prometheus.Dataquery", target));
  }
}
writeFileSync("dashboards.mts", lines.join("\n"));
execFileSync("node_modules/.bin/tsc", ["--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "--target", "es2022", "dashboards.mts"], { stdio: "inherit" });
