//! Writes the dashboards as Grafana's JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::query::{Selector, expand};

const COLUMNS: u32 = 24;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dashboard {
    about: String,
    selector: Selector,
    /// The labels that tell a panel's series apart, unless it has its own.
    by: String,
    variables: Vec<Variable>,
    /// Names, colours and queries. Grafana marks the times at which a query has a result.
    marks: Vec<[String; 3]>,
    panels: Vec<Panel>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Variable {
    name: String,
    /// The series whose label of that name has the values.
    of: String,
    multi: bool,
    initial: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    Graph,
    /// A heading.
    Row,
    Number,
    /// A number that is red unless it is 0.
    Faults,
    /// A column for each query, sorted by the first.
    Table,
    Matrix,
    /// The second query against the first, with a point for each threshold.
    Curve,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Panel {
    kind: Kind,
    title: String,
    about: String,
    /// In 24ths of the page. A third, unless set.
    width: Option<u32>,
    /// A share, unless set.
    unit: Option<String>,
    by: Option<String>,
    /// Replaces the dashboard's.
    selector: Option<Selector>,
    /// Each has a legend or heading, a query, and in a table perhaps a unit of its own.
    queries: Vec<Vec<String>>,
    descending: bool,
}

/// The name and the content of each file.
pub fn dashboards() -> Vec<(String, String)> {
    let all: BTreeMap<String, Dashboard> =
        toml::from_str(include_str!("dashboards.toml")).expect("the built-in dashboards are tested");
    all.iter().map(|(name, source)| (format!("{name}.json"), format!("{:#}\n", dashboard(name, source)))).collect()
}

fn datasource() -> Value {
    json!({ "type": "prometheus", "uid": "${datasource}" })
}

fn dashboard(name: &str, source: &Dashboard) -> Value {
    let (mut panels, mut x, mut y, mut row_height) = (Vec::new(), 0, 0, 0);
    for (id, panel) in (1..).zip(&source.panels) {
        let (width, height) = match panel.kind {
            Kind::Row => (COLUMNS, 1),
            Kind::Number | Kind::Faults => (COLUMNS / 4, 4),
            _ => (panel.width.unwrap_or(COLUMNS / 3), 9),
        };
        if x + width > COLUMNS {
            (x, y, row_height) = (0, y + row_height, 0);
        }
        let mut json = panel.to_json(source);
        (json["id"], json["gridPos"]) = (json!(id), json!({ "x": x, "y": y, "w": width, "h": height }));
        panels.push(json);
        (x, row_height) = (x + width, row_height.max(height));
    }
    let choice = json!({ "type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus" });
    let marks = source.marks.iter().map(|[name, colour, query]| {
        json!({
            "name": name, "iconColor": colour, "enable": true, "datasource": datasource(), "step": "1m",
            "expr": expand(query, &source.selector, "task, model, version, alert"),
            "titleFormat": name, "textFormat": "{{alert}} {{task}} {{model}} {{version}}",
        })
    });
    json!({
        "uid": format!("streameval-{name}"),
        "title": format!("streameval: {name}"),
        "description": source.about,
        "tags": ["streameval"],
        "schemaVersion": 39,
        "editable": true,
        "graphTooltip": 1,
        "refresh": "30s",
        "time": { "from": "now-24h", "to": "now" },
        "links": [{ "type": "dashboards", "title": "streameval", "tags": ["streameval"], "keepTime": true, "includeVars": false }],
        "templating": { "list": Vec::from_iter([choice].into_iter().chain(source.variables.iter().map(Variable::to_json))) },
        "annotations": { "list": Vec::from_iter(marks) },
        "panels": panels,
    })
}

impl Variable {
    fn to_json(&self) -> Value {
        let mut json = json!({
            "type": "query", "name": self.name, "datasource": datasource(), "refresh": 2, "sort": 1,
            "query": format!("label_values({}, {})", self.of, self.name),
            "multi": self.multi, "includeAll": self.multi, "allValue": ".*",
        });
        if self.multi {
            json["current"] = json!({ "text": "All", "value": "$__all" });
        } else if let Some(value) = &self.initial {
            json["current"] = json!({ "text": value, "value": value });
        }
        json
    }
}

/// Grafana's name for the query at this position.
fn reference(position: usize) -> char {
    char::from(b'A' + position as u8)
}

fn style(matcher: &str, matched: &str, properties: &[(&str, Value)]) -> Value {
    let properties = properties.iter().map(|(id, value)| json!({ "id": id, "value": value }));
    json!({ "matcher": { "id": matcher, "options": matched }, "properties": Vec::from_iter(properties) })
}

fn transformation(id: &str, options: Value) -> Value {
    json!({ "id": id, "options": options })
}

impl Panel {
    fn to_json(&self, dashboard: &Dashboard) -> Value {
        let mut json = match self.kind {
            Kind::Row => return json!({ "type": "row", "title": self.title, "collapsed": false, "panels": [] }),
            Kind::Graph => graph(),
            Kind::Number => number(&json!([{ "color": "text", "value": null }])),
            Kind::Faults => number(&json!([{ "color": "green", "value": null }, { "color": "red", "value": 1 }])),
            Kind::Table => self.table(),
            Kind::Matrix => matrix(),
            Kind::Curve => self.curve(),
        };
        let (selector, by) =
            (self.selector.as_ref().unwrap_or(&dashboard.selector), self.by.as_ref().unwrap_or(&dashboard.by));
        let is_graph = matches!(self.kind, Kind::Graph);
        let format =
            if matches!(self.kind, Kind::Table | Kind::Matrix | Kind::Curve) { "table" } else { "time_series" };
        let targets = self.queries.iter().enumerate().map(|(position, query)| {
            json!({
                "refId": reference(position), "legendFormat": query[0], "expr": expand(&query[1], selector, by),
                "range": is_graph, "instant": !is_graph, "format": format,
            })
        });
        (json["title"], json["description"]) = (json!(self.title), json!(self.about));
        (json["datasource"], json["targets"]) = (datasource(), targets.collect());
        json["fieldConfig"]["defaults"]["unit"] = json!(self.unit.as_deref().unwrap_or("percentunit"));
        json
    }

    /// Names each query's column by its heading.
    fn headings(&self) -> Value {
        // Grafana adds the query's name only where there are several.
        let column = |position| match self.queries.len() {
            1 => "Value".into(),
            _ => format!("Value #{}", reference(position)),
        };
        let names = self.queries.iter().enumerate().map(|(position, query)| (column(position), query[0].clone()));
        transformation(
            "organize",
            json!({ "excludeByName": { "Time": true }, "renameByName": Value::from_iter(names) }),
        )
    }

    fn table(&self) -> Value {
        let units =
            self.queries.iter().filter_map(|query| Some(style("byName", &query[0], &[("unit", json!(query.get(2)?))])));
        let url = "/d/streameval-model?var-task=${__data.fields.task:percentencode}&var-model=${__data.fields.model:percentencode}\
            &${window:queryparam}&${datasource:queryparam}&${__url_time_range}";
        let link = style("byName", "model", &[("links", json!([{ "title": "Open the model", "url": url }]))]);
        let order = self
            .queries
            .iter()
            .take(2)
            .enumerate()
            .map(|(position, query)| json!({ "displayName": query[0], "desc": self.descending && position == 0 }));
        json!({
            "type": "table",
            "fieldConfig": { "overrides": Vec::from_iter(units.chain([link])) },
            "options": { "showHeader": true, "sortBy": Vec::from_iter(order) },
            "transformations": [transformation("merge", json!({})), self.headings()],
        })
    }

    fn curve(&self) -> Value {
        let [x, y] = [0, 1].map(|axis| json!({ "matcher": { "id": "byName", "options": self.queries[axis][0] } }));
        json!({
            "type": "xychart",
            // Without it, Grafana takes the options for those of its earlier panel.
            "pluginVersion": "11.1.0",
            "fieldConfig": { "defaults": { "min": 0, "max": 1, "custom": { "show": "points+lines" } }, "overrides": [] },
            "options": {
                "mapping": "manual",
                "series": [{ "frame": { "matcher": { "id": "byIndex", "options": 0 } }, "x": x, "y": y }],
                "legend": { "showLegend": false },
                "tooltip": { "mode": "single", "sort": "none" },
            },
            "transformations": [
                transformation("joinByField", json!({ "byField": "threshold", "mode": "inner" })),
                transformation("convertFieldType", json!({ "conversions": [{ "targetField": "threshold", "destinationType": "number" }] })),
                transformation("sortBy", json!({ "sort": [{ "field": "threshold", "desc": true }] })),
                self.headings(),
            ],
        })
    }
}

/// A series whose legend ends in "lower" or "upper" is drawn as a bound, and one in "baseline" is dashed.
fn graph() -> Value {
    let thin = |fill: &str, dash: [u8; 2]| {
        [("custom.lineWidth", json!(1)), ("custom.lineStyle", json!({ "fill": fill, "dash": dash }))]
    };
    json!({
        "type": "timeseries",
        "fieldConfig": {
            "defaults": { "custom": { "lineWidth": 2, "fillOpacity": 0, "showPoints": "never" } },
            "overrides": [
                style("byRegexp", ".*(lower|upper)$", &thin("dot", [0, 6])),
                style("byRegexp", ".*baseline$", &thin("dash", [10, 10])),
            ],
        },
        "options": {
            "legend": { "showLegend": true, "displayMode": "list", "placement": "bottom", "calcs": [] },
            "tooltip": { "mode": "multi", "sort": "desc" },
        },
    })
}

fn number(colours: &Value) -> Value {
    json!({
        "type": "stat",
        "fieldConfig": { "defaults": { "thresholds": { "mode": "absolute", "steps": colours } }, "overrides": [] },
        "options": { "reduceOptions": { "calcs": ["lastNotNull"] }, "colorMode": "value", "graphMode": "none" },
    })
}

fn matrix() -> Value {
    let fields = json!({ "rowField": "actual", "columnField": "predicted", "valueField": "Value" });
    json!({
        "type": "table",
        "fieldConfig": { "overrides": [] },
        "options": { "showHeader": true },
        "transformations": [transformation("groupingToMatrix", fields)],
    })
}
