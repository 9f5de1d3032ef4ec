package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

type sample struct {
	name   string
	labels map[string]string
	value  float64
}

// A scrape is what Prometheus would hold after asking some processes once.
type scrape []sample

var (
	sampleLine = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`)
	matcher    = regexp.MustCompile(`(\w+)(=|!=|=~|!~)"([^"]*)"`)
	selector   = regexp.MustCompile(`\b((?:ebb|go)_\w+|up\b)(?:\{([^}]*)\})?`)
	labelUse   = regexp.MustCompile(`by \(([^)]*)\)|\{\{(\w+)\}\}|\$labels\.(\w+)|label_values\(.*, (\w+)\)`)
	word       = regexp.MustCompile(`\w+`)
)

func scrapeOf(t *testing.T, processes ...*service) (s scrape) {
	for _, p := range processes {
		for _, line := range sampleLine.FindAllStringSubmatch("\n"+p.probe(t.Context(), "/metrics")+"up 1\n", -1) {
			labels := map[string]string{"job": "ebb", "instance": p.monitor}
			for _, pair := range matcher.FindAllStringSubmatch(line[2], -1) {
				labels[pair[1]] = pair[3]
			}
			s = append(s, sample{line[1], labels, must(strconv.ParseFloat(line[3], 64))})
		}
	}
	return s
}

// matching heeds a selector's equalities. Of its other matchers, the labels need only exist.
func (s scrape) matching(text string) scrape {
	parts := selector.FindStringSubmatch(text)
	matchers := matcher.FindAllStringSubmatch(parts[2], -1)
	return slices.DeleteFunc(slices.Clone(s), func(candidate sample) bool {
		return candidate.name != parts[1] || slices.ContainsFunc(matchers, func(m []string) bool {
			value, has := candidate.labels[m[1]]
			return !has || (m[2] == "=" && value != m[3])
		})
	})
}

func (s scrape) sum(selector string) (total float64) {
	for _, found := range s.matching(selector) {
		total += found.value
	}
	return total
}

// checkQuery holds a query, and the text that shows its result, to metrics and labels that exist.
func (s scrape) checkQuery(t *testing.T, query, shown string) {
	t.Helper()
	labels := map[string]string{}
	for _, text := range selector.FindAllString(query, -1) {
		if found := s.matching(text); len(found) == 0 {
			t.Errorf("no series matches %s", text)
		} else {
			maps.Copy(labels, found[0].labels)
		}
	}
	if len(labels) == 0 {
		t.Errorf("%s names no metric", query)
	}
	for _, use := range labelUse.FindAllStringSubmatch(query+"\n"+shown, -1) {
		for _, label := range word.FindAllString(strings.Join(use[1:], " "), -1) {
			if _, has := labels[label]; !has {
				t.Errorf("there is no label %s in %s", label, query)
			}
		}
	}
}

func (s scrape) checkDashboard(t *testing.T) {
	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(0, json.Unmarshal(must(os.ReadFile("../../deploy/grafana/dashboards/ebb.json")), &dashboard))
	s.checkQuery(t, dashboard.Templating.List[0].Query, "")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			s.checkQuery(t, target.Expr, target.LegendFormat)
		}
	}
}

func (s scrape) checkAlerts(t *testing.T, manual string) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	must(0, yaml.Unmarshal(must(os.ReadFile("../../deploy/prometheus/alerts.yaml")), &file))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			s.checkQuery(t, rule.Expr, rule.Annotations.Summary)
			if !strings.Contains(manual, "## "+rule.Alert+"\n") {
				t.Errorf("the manual does not say what to do about %s", rule.Alert)
			}
		}
	}
}

var (
	rewrite    = flag.Bool("rewrite", false, "write the manual's page of metrics again")
	familyHead = regexp.MustCompile(`(?m)^# HELP (ebb_\w+) (.*)\n# TYPE \w+ (\w+)$`)
)

const metricsIntroduction = `# Metrics

These are the Prometheus metrics that Ebb's processes export. [Monitoring](../guides/operators/monitoring.md) explains
how to collect them. This page is generated from a running cluster.

| Metric | Type | Labels | Meaning |
|---|---|---|---|
`

// checkReference compares the manual's page with what the processes export.
func (s scrape) checkReference(t *testing.T, processes ...*service) {
	const path = "../../docs/reference/metrics.md"
	rows := map[string]string{}
	for _, p := range processes {
		for _, family := range familyHead.FindAllStringSubmatch(p.probe(t.Context(), "/metrics"), -1) {
			name, help, kind := family[1], family[2], family[3]
			if i := slices.IndexFunc(s, func(found sample) bool { return strings.TrimSuffix(found.name, "_sum") == name }); i >= 0 {
				labels := slices.DeleteFunc(slices.Sorted(maps.Keys(s[i].labels)), func(label string) bool {
					return label == "job" || label == "instance"
				})
				rows[name] = fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, kind, strings.Join(labels, ", "), help)
			}
		}
	}
	page := metricsIntroduction + strings.Join(slices.Sorted(maps.Values(rows)), "")
	if *rewrite {
		must(0, os.WriteFile(path, []byte(page), 0o600))
	}
	if difference := cmp.Diff(string(must(os.ReadFile(path))), page); difference != "" {
		t.Errorf("run this test with -rewrite:\n%s", difference)
	}
}
