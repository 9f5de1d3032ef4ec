package manual

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
)

var rewrite = flag.Bool("rewrite", false, "write the generated pages again")

func expectPage(t *testing.T, name, page string) {
	path := root + "/docs/reference/" + name
	if *rewrite {
		must(0, os.WriteFile(path, []byte(page), 0o600))
	}
	if difference := cmp.Diff(string(must(os.ReadFile(path))), page); difference != "" {
		t.Errorf("run make generate:\n%s", difference)
	}
}

func TestTheReferenceOfSettingsIsCurrent(t *testing.T) {
	c := config.Default()
	c.SignOn = config.DefaultSignOn()
	c.SignOn.Issuer = "none" // or its settings would not be listed
	var page strings.Builder
	page.WriteString(`# Settings

These are the settings of [cluster.yaml](cluster-yaml.md), apart from budgets, users, prices, Slurm names and node
templates. A dot separates a section from its key, so you write jobs.notice as "jobs: {notice: 2m}". This page is
generated from the code.

| Setting | Default | Meaning |
|---|---|---|
`)
	for _, s := range c.Settings() {
		meaning := meanings[s.Name]
		if meaning == "" {
			t.Errorf("%s has no meaning", s.Name)
		}
		fmt.Fprintf(&page, "| `%s` | `%s` | %s |\n", s.Name, s.Value, meaning)
	}
	expectPage(t, "settings.md", page.String())
}

type operation struct {
	OperationID, Summary, Description string
	Parameters                        []struct{ Name, In string }
}

func TestTheReferenceOfRoutesIsCurrent(t *testing.T) {
	var api struct {
		Paths map[string]map[string]operation
	}
	must(0, json.Unmarshal(must(os.ReadFile(root+"/proto/ebb.swagger.json")), &api))
	var page strings.Builder
	page.WriteString(`# API routes

This page is generated from the API's schema. [API](api.md) explains authentication, errors and paging. The fields of
each request and response are described in [the schema](../../proto/ebb/v1) and in its [OpenAPI form](../../proto/ebb.swagger.json).
`)
	for _, path := range slices.Sorted(maps.Keys(api.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(api.Paths[path])) {
			o := api.Paths[path][method]
			about := strings.Join(strings.Fields(o.Summary+" "+o.Description), " ")
			if about == "" {
				t.Errorf("%s has no comment", o.OperationID)
			}
			name := strings.TrimRight(strings.TrimPrefix(o.OperationID, "EbbService_"), "0123456789")
			fmt.Fprintf(&page, "\n## %s %s\n\n%s\n\nThe gRPC method is `%s`.%s\n",
				strings.ToUpper(method), path, about, name, o.queryParameters())
		}
	}
	expectPage(t, "api-routes.md", page.String())
}

func (o operation) queryParameters() string {
	var names []string
	for _, p := range o.Parameters {
		if p.In == "query" {
			names = append(names, "`"+p.Name+"`")
		}
	}
	if names == nil {
		return ""
	}
	return " Query parameters: " + strings.Join(names, ", ") + "."
}
