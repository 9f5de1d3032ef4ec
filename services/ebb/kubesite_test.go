package main

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/testkit/kubetest"
)

const chart = "../../deploy/helm/ebb"

// kubeConfig gives every test's namespace the budget team. Its one template is for the test of autoscaling.
const kubeConfig = `
budgets:
  - {name: team, hp_limit: 1000, members: [admin, ada]}
  - {name: other, gpu_limit: 4, members: [bob]}
spot: {refresh_every: 1s}
jobs: {launch_backoff: 1s}
node_templates:
  grown: {gpu_model: GROWN, gpus: 8, cpus: 60, memory: 500G, max: 4, node_labels: {group: grown}, idle: 2s, forecast: false}
`

// A kubeSite is a Kubernetes control plane with the chart installed, and the processes that the chart's pods would run.
type kubeSite struct {
	*cluster
	kube *kubetest.Kubelets
	// bridgeArgs are those of the chart's Deployment, with this machine's paths and addresses.
	bridgeArgs  []string
	bridgeToken string // its service account's
	bridge      *daemon
}

// installChart leaves Ebb's own pods pending, since no node has their label.
func installChart(t testing.TB, kube *kubetest.Cluster) (bridgeArgs []string, token string) {
	webhook := "127.0.0.1:" + kubetest.FreePort()
	mustRun(t, kube, "", "helm", "install", "ebb", chart, "--namespace=ebb", "--create-namespace",
		"--set=bridge.webhook.url=https://"+webhook, "--set=nodeSelector.role=control")
	for file, from := range map[string][2]string{
		"webhook/tls.crt": {"ebb-webhook-tls", "tls.crt"}, "webhook/tls.key": {"ebb-webhook-tls", "tls.key"},
		"gateway/token": {"ebb-secrets", "bridge.token"},
	} {
		secret := must(kubetest.Get[corev1.Secret](kube, "/api/v1/namespaces/ebb/secrets/"+from[0]))
		kube.Write(file, string(secret.Data[from[1]]))
	}
	args := mustRun(t, kube, "", "kubectl", "get", "deployment", "ebb-bridge", "--namespace=ebb",
		"--output=jsonpath={.spec.template.spec.containers[0].args[*]}")
	args = strings.NewReplacer("/etc/ebb", kube.Dir, ":8443", webhook, ":7434", "127.0.0.1:0").Replace(args)
	token = mustRun(t, kube, "", "kubectl", "create", "token", "ebb-bridge", "--namespace=ebb", "--duration=2h")
	kubeconfig := kube.WriteKubeconfig("bridge.kubeconfig", kube.Config.Host, kube.Config.CAFile, token)
	return append(strings.Fields(args), "--kubeconfig="+kubeconfig, "--ca-file="), token
}

func mustRun(t testing.TB, kube *kubetest.Cluster, input, program string, args ...string) string {
	t.Helper()
	output, err := kube.Run(input, program, args...)
	if err != nil {
		t.Fatalf("%s %s: %v: %s", program, strings.Join(args, " "), err, output)
	}
	return output
}

func newKubeSite(t *testing.T) *kubeSite {
	s := &kubeSite{cluster: newCluster(t)}
	s.kube = kubetest.Start(t).StartKubelets()
	s.kubectl("", "create", "--filename="+filepath.Join(s.kube.Tools, "crds"))
	s.bridgeArgs, s.bridgeToken = installChart(t, s.kube.Cluster)
	s.up = s.spawn("up", "--no-node", "--data-dir", s.path("data"), "--listen", "127.0.0.1:0",
		"--config", s.write("cluster.yaml", kubeConfig), "--bridge-token-file", filepath.Join(s.kube.Dir, "gateway/token"))
	s.awaitReady()
	s.startBridge()
	return s
}

func (s *kubeSite) spawnBridge(flags ...string) *daemon {
	return s.spawn(slices.Concat(s.bridgeArgs, []string{"--server=" + s.url}, flags)...)
}

func (s *kubeSite) startBridge(flags ...string) {
	s.bridge = s.spawnBridge(flags...)
	eventually(s.t, "the bridge leads", func() bool { return strings.Contains(s.bridge.said(), "the bridge leads") })
}

func (s *kubeSite) kubectl(input string, args ...string) string {
	s.t.Helper()
	return mustRun(s.t, s.kube.Cluster, input, "kubectl", args...)
}

// A lab is one test's part of a site: a namespace, a folder, and a GPU model of its own.
type lab struct {
	*kubeSite
	name string
}

// run gives a test its lab.
func (s *kubeSite) run(name string, test func(*lab)) {
	s.t.Run(name, func(t *testing.T) {
		site, own := *s, *s.cluster
		site.cluster, own.t = &own, t
		l := &lab{&site, name}
		must(0, os.Mkdir(l.path(name), 0o700))
		must(0, l.kube.Post("/api/v1/namespaces", fmt.Sprintf(
			`{metadata: {name: %s, annotations: {scheduling.ebb/budget: team}}}`, name)))
		eventually(t, "the namespace has its service account", func() bool {
			_, err := kubetest.Get[corev1.ServiceAccount](l.kube.Cluster, "/api/v1/namespaces/"+name+"/serviceaccounts/default")
			return err == nil
		})
		t.Cleanup(func() {
			if t.Failed() {
				state, _ := l.kube.Run("", "kubectl", "get", "jobs,pods,events", "--namespace="+name, "--output=wide")
				made, _ := l.kube.Run("", "kubectl", "get", "pods", "--namespace=ebb-jobs", "--output=yaml")
				jobs, _, _ := l.try("jobs", "--all")
				t.Logf("%s\n%s\n%s", state, made, jobs)
			}
		})
		test(l)
	})
}

func (l *lab) model() string { return strings.ToUpper(strings.ReplaceAll(l.name, "-", "")) }

// addNode returns the node's name, once Ebb can use it.
func (l *lab) addNode(suffix string, n kubetest.Node) string {
	l.t.Helper()
	n.Name, n.Model, n.GPUs = l.name+"-"+suffix, "NVIDIA-"+l.model(), cmp.Or(n.GPUs, 8)
	must(0, l.kube.AddNode(n))
	l.awaitNode(n.Name, "is ready", func(n *ebbv1.Node) bool { return n.GetState() == ebbv1.NodeState_NODE_STATE_READY })
	return n.Name
}

// node returns nil if Ebb has no such node.
func (l *lab) node(name string) *ebbv1.Node {
	code, body := l.request(http.MethodGet, "/v1/nodes/"+name, l.token("admin"), "")
	if code != http.StatusOK {
		return nil
	}
	return decode[ebbv1.Node](l.t, body)
}

func (l *lab) awaitNode(name, what string, condition func(*ebbv1.Node) bool) {
	l.t.Helper()
	l.await("node "+name+" "+what, func() bool { return condition(l.node(name)) })
}

// await looks less often than eventually, since many labs share two cores.
func (l *lab) await(what string, condition func() bool) {
	l.t.Helper()
	ticks := time.Tick(200 * time.Millisecond)
	eventually(l.t, what, func() bool { return condition() || (<-ticks).IsZero() })
}

// script returns a shell script that notes each of its starts. In it, "await NAME" waits for l.release(NAME).
func (l *lab) script(name, body string) string {
	return fmt.Sprintf(`cd %s; await() { while [ ! -e "$1" ]; do sleep 0.2; done; }; echo $NODE >> %s.starts; %s`,
		l.path(l.name), name, body)
}

func (l *lab) release(name string) { l.write(l.name+"/"+name, "") }

// starts returns the node of each start of a script.
func (l *lab) starts(name string) []string {
	return strings.Fields(l.read(l.name + "/" + name + ".starts"))
}

func (l *lab) awaitStarts(name string, n int) {
	l.t.Helper()
	l.await(fmt.Sprint(name, " has started ", n, " times"), func() bool { return len(l.starts(name)) >= n })
}

// A manifest is what differs between the tests' workloads. Its fields are YAML in flow style.
type manifest struct {
	name, script string
	gpus         int    // of each pod; 8 if left out
	settings     string // annotations
	spec, pod    string // more fields of the workload's spec and of its pods' spec
}

func (l *lab) metadata(m manifest) string {
	return fmt.Sprintf(`{name: %s, namespace: %s, labels: {scheduling.ebb/managed: "true"},
  annotations: {scheduling.ebb/gpu-model: %s, %s}}`, m.name, l.name, l.model(), m.settings)
}

func (l *lab) podSpec(m manifest) string {
	return fmt.Sprintf(`{restartPolicy: Never, containers: [{name: pytorch, image: example.com/train:1, command: [sh, -c, %q],
  resources: {limits: {nvidia.com/gpu: %d}}}], %s}`, l.script(m.name, m.script), cmp.Or(m.gpus, 8), m.pod)
}

func (l *lab) jobYAML(m manifest) string {
	return fmt.Sprintf("---\n{apiVersion: batch/v1, kind: Job, metadata: %s, spec: {backoffLimit: 0, template: {spec: %s}, %s}}\n",
		l.metadata(m), l.podSpec(m), m.spec)
}

// applyJob returns the id of the Job's job in Ebb.
func (l *lab) applyJob(m manifest) string {
	l.t.Helper()
	l.kubectl(l.jobYAML(m), "apply", "--filename=-")
	return l.idOf(l.jobPath(m.name))
}

func (l *lab) jobPath(name string) string {
	return "/apis/batch/v1/namespaces/" + l.name + "/jobs/" + name
}

// An object has the fields that the tests read of any workload.
type object struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Suspend   bool
		RunPolicy struct{ Suspend bool }
	}
	Status struct {
		Active, Failed, Succeeded, Terminating int
		Conditions                             []struct{ Type, Status string }
	}
}

func (o object) is(condition string) bool {
	return slices.Contains(o.Status.Conditions, struct{ Type, Status string }{condition, "True"})
}

func (o object) note(key string) string { return o.Metadata.Annotations["scheduling.ebb/"+key] }

func (l *lab) awaitObject(path, what string, condition func(object) bool) (o object) {
	l.t.Helper()
	l.await(path+" "+what, func() bool {
		var err error
		o, err = kubetest.Get[object](l.kube.Cluster, path)
		return err == nil && condition(o)
	})
	return o
}

func (l *lab) idOf(path string) string {
	l.t.Helper()
	return l.awaitObject(path, "has a job", func(o object) bool { return o.note("job") != "" }).note("job")
}

// submitImage runs a script as a job with an image.
func (l *lab) submitImage(name, flags, script string) string {
	l.t.Helper()
	args := strings.Fields("submit -q --image example.com/train:1 --gpu-model " + l.model() + " " + flags)
	return l.ebb(append(args, "--", "sh", "-c", l.script(name, script))...)
}

func (l *lab) pods(namespace, selector string) []corev1.Pod {
	list, _ := kubetest.Get[corev1.PodList](l.kube.Cluster, // none, while the API server is down
		"/api/v1/namespaces/"+namespace+"/pods?labelSelector="+url.QueryEscape(selector))
	return list.Items
}

// firstPods returns those of the first attempt of a job with an image.
func (l *lab) firstPods(id string) []corev1.Pod {
	return l.pods("ebb-jobs", "scheduling.ebb/attempt="+id+".1")
}

func (l *lab) awaitJob(id string, state ebbv1.State) (job *ebbv1.Job) {
	l.t.Helper()
	l.await("job "+id+" is "+state.String(), func() bool {
		job = l.job(id)
		return job.GetState() == state
	})
	return job
}

// awaitEnd returns an attempt once it has ended and been rated, and checks how it ended.
func (l *lab) awaitEnd(id string, number int, outcome ebbv1.Outcome, reason string) (a *ebbv1.Attempt) {
	l.t.Helper()
	l.await(fmt.Sprint("attempt ", number, " of job ", id, " is rated"), func() bool {
		if attempts := l.job(id).GetAttempts(); len(attempts) >= number {
			a = attempts[number-1]
		}
		return a != nil && a.ChargeMicros != nil
	})
	if a.GetOutcome() != outcome || !strings.Contains(a.GetReason(), reason) {
		l.t.Fatalf("attempt %d of job %s ended as %v, expected %v and %q", number, id, a, outcome, reason)
	}
	return a
}

// refuses checks that kubectl apply fails, and says why.
func (l *lab) refuses(yaml, reason string) {
	l.t.Helper()
	if output, err := l.kube.Run(yaml, "kubectl", "apply", "--filename=-"); err == nil || !strings.Contains(output, reason) {
		l.t.Errorf("kubectl apply said %q, expected a refusal with %q", output, reason)
	}
}

func (l *lab) expectStarts(name string, nodes ...string) {
	l.t.Helper()
	if got := l.starts(name); !slices.Equal(got, nodes) {
		l.t.Errorf("%s started on %v, expected %v", name, got, nodes)
	}
}

const (
	running   = ebbv1.State_STATE_RUNNING
	queued    = ebbv1.State_STATE_QUEUED
	succeeded = ebbv1.State_STATE_SUCCEEDED
	cancelled = ebbv1.State_STATE_CANCELLED

	asHP          = "scheduling.ebb/class: hp"
	asSpot        = "scheduling.ebb/class: spot, scheduling.ebb/guarantee: 1h"
	asUnallocated = "scheduling.ebb/class: unallocated"
)

// TestKubernetes shares one site among many tests, since a control plane takes long to start. Those that only
// wait for it run together.
func TestKubernetes(t *testing.T) {
	s := newKubeSite(t)
	var together errgroup.Group
	together.SetLimit(6)
	for _, test := range slices.Concat(kubeWorkloadTests, kubeImageTests, kubeFaultTests) {
		together.Go(func() error {
			s.run(test.name, test.run)
			return nil
		})
	}
	must(0, together.Wait())
	s.bridge.end(syscall.SIGTERM)
	for _, test := range kubeOutageTests {
		s.run(test.name, test.run)
	}
	s.ebb("audit", "verify")
}

type kubeTest struct {
	name string
	run  func(*lab)
}
