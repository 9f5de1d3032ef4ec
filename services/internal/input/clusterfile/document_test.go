package clusterfile_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

// everything leaves no setting at its default.
const everything = `
sign_on:
  issuer: https://login.example.org/realms/lab
  client_id: ebb
  scopes: [groups, "api://ebb/read"]
  user_claim: email
  groups_claim: https://example.org/groups
  recheck_every: 5m
  max_age: 12h
  roles: {admin: [/ops], manager: [leads], member: ["Domain Users"], billing: [finance], auditor: [audit]}
notifications: {default_domain: example.org, allowed_addresses: ["@cs.example.org", ada@home.example]}
node_templates: {big: {gpu_model: H100, gpus: 8, cpus: 90, memory: 1T, max: 4}}
budgets:
  - name: vision
    share: 0.5
    pool_shares: {"Tesla V100: #2": 0, A100: 3}
    hp_limit: unlimited
    gpu_limit: 64.5
    classes: [spot, HP]
    max_time: 36h
    max_queued: 500
    user_gpu_limit: 8
    user_hp_limit: 0.5
    user_max_queued: 20
    spending_limit: 5000.5
    members: [no, ada@example.org, 007, zoë]
    managers: [grace]
    children: [{name: "null", children: [{name: 2026}]}, {name: robots}]
  - name: vision2
users: [{name: zoë, unix_user: zoe}, {name: ada@example.org}, {name: "007"}]
policy: gfs
without: [gaps, debug]
fair_share: {window: 1.5d, model_weights: {H100: 2.5, "L4: #1": 0.25}}
debug: {max_gpus: 1, max_runtime: 0s, allowance: 3h, min_allowance: 0s, gpus_at_once: 3, lane: 0, lane_min_pool: 7}
jobs: {notice: 1500us, max_notice: 1m, max_spot_notice: 45s, max_unallocated_notice: 1s, max_idle: 0s, hp_breaks_min_runtime: false, max_protection: 1h, launch_timeout: 9s, launch_backoff: 0s, launch_tries: 1, requeue_window: 0s, checkpoint_every: 0s, restart_cost: 1s, ageing: 1h, max_lost_share: 0.5, image_prefixes: ["example.com:5000/team/", docker.io/library]}
invoices: {issuer: "Research Computing: <GPUs>"}
nodes: {lease: 2m, maintenance_lease: 3h, quick_failure: 0s}
api: {requests_per_second: unlimited, admin_requests_per_second: 7, burst: 3}
slurm: {partitions: {gpu: {}}, accounts: {a: vision}, qos: {low: {class: spot}}, features: {any: {}}}
spot: {guarantees: [30m], confidence: 0.95, patience: 90s, refresh_every: 1m, static_share: 0.00001, gfs_variance: added}
calendar: {time_zone: Etc/GMT+3, weekend: [], holidays: [2026-12-25]}
prices: {currency: EUR, charge_self_evictions: true, rates: [{class: hp, from: 2027-01-01, per_gpu_hour: 3}, {class: spot, pool: "a, b", guarantee: 30m, per_gpu_hour: 0.000001}, {class: hp, per_gpu_hour: 2}]}
`

func TestTheDocumentOfAConfigReadsBackAsTheSame(t *testing.T) {
	for _, document := range []string{everything, "{}", "spot: {guarantees: [5m]}", "prices: {currency: USD}"} {
		c := parse(t, document)
		if diff := cmp.Diff(c, parse(t, clusterfile.Format(c))); diff != "" {
			t.Errorf("%s\n%s", clusterfile.Format(c), diff)
		}
	}
}

// The first release's client rejects a key that it does not know, so a new setting must be optional.
func TestTheDefaultDocumentHasOnlyTheKeysOfTheFirstRelease(t *testing.T) {
	document := clusterfile.Format(config.Default())
	if lines := strings.Count(document, "\n"); lines != 51 {
		t.Errorf("the default document has %d lines, want 51:\n%s", lines, document)
	}
}

// A new field fails here until it is in everything, and then until it is printed and compared.
func TestEveryFieldShowsAsAChange(t *testing.T) {
	before, after := parse(t, everything), parse(t, everything)
	before.Budgets = before.Budgets.Identify(nil, 0)
	var reset func(name string, field, usual reflect.Value)
	reset = func(name string, field, usual reflect.Value) {
		switch name {
		case ".Budgets", "budget.ID", "budget.Parent", "budget.Path", "budget.Formerly":
			return
		}
		if field.Kind() == reflect.Struct {
			for i := range field.NumField() {
				reset(name+"."+field.Type().Field(i).Name, field.Field(i), usual.Field(i))
			}
			return
		}
		was := reflect.ValueOf(field.Interface())
		field.Set(usual)
		if diff, err := before.DiffTo(after, config.BudgetHistory{}); err != nil || len(diff.Changes) == 0 {
			t.Errorf("changing %s shows nothing (%v)", name, err)
		}
		field.Set(was)
	}
	reset("", reflect.ValueOf(&after).Elem(), reflect.ValueOf(config.Default()))
	reset("budget", reflect.ValueOf(&after.Budgets[0]).Elem(), reflect.ValueOf(before.Budgets[1]))
}
