// Package kubetest runs a real Kubernetes control plane for a test, with fake kubelets. It uses the programs that "make
// kubernetes" installs.
package kubetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/ebb-scheduler/ebb/services/internal/testkit/roottest"
)

const (
	adminToken = "admin-token"
	patience   = 2 * time.Minute
)

// A Cluster is an etcd, an API server, a controller manager and a kube-scheduler, all on loopback.
type Cluster struct {
	t testing.TB
	// Tools is the folder of the programs and CRDs, and Dir that of this cluster's files.
	Tools, Dir string
	// Config and Kubeconfig are an admin's.
	Config     *rest.Config
	Kubeconfig string
	// REST speaks the core API in its own types, and any other in JSON.
	REST *rest.RESTClient

	apiServer *Process
	apiFlags  []string
}

// A Process is one that ends with the test.
type Process struct {
	*exec.Cmd
	Log  string
	done chan struct{}
}

// Kill ends it at once.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have ended already
	<-p.done
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() string {
	listener := must(new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func findTools(t testing.TB) string {
	root := filepath.Dir(strings.TrimSpace(string(must(exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()))))
	found, _ := filepath.Glob(filepath.Join(root, "bin", "kubernetes-*", "bin", "jobset")) // the pattern is well formed
	roottest.Need(t, len(found) > 0, "Kubernetes, which make kubernetes installs")
	return filepath.Dir(filepath.Dir(found[len(found)-1]))
}

// Start returns once the API server is ready. Its limits on requests are high enough for a benchmark.
func Start(t testing.TB) *Cluster {
	c := &Cluster{t: t, Tools: findTools(t), Dir: t.TempDir()}
	store, peer, port := "http://127.0.0.1:"+FreePort(), "http://127.0.0.1:"+FreePort(), FreePort()
	c.Spawn("etcd", "--data-dir=etcd", "--listen-client-urls="+store, "--advertise-client-urls="+store,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--unsafe-no-fsync")
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	c.Write("sa.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	c.Write("tokens.csv", adminToken+",operator,operator,system:masters\n")
	c.Config = &rest.Config{Host: "https://127.0.0.1:" + port, BearerToken: adminToken, QPS: -1}
	c.Config.CAFile = filepath.Join(c.Dir, "certs", "apiserver.crt")
	c.apiFlags = []string{
		"--etcd-servers=" + store, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port,
		"--endpoint-reconciler-type=none", "--cert-dir=certs", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=" + c.Config.Host, "--service-account-key-file=sa.key",
		"--service-account-signing-key-file=sa.key", "--service-cluster-ip-range=10.96.0.0/24",
		"--kubelet-preferred-address-types=InternalIP",
	}
	c.StartAPIServer()
	c.Kubeconfig = c.WriteKubeconfig("admin.kubeconfig", c.Config.Host, c.Config.CAFile, adminToken)
	common := []string{
		"--kubeconfig=" + c.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500",
	}
	// The stand-in kubelets send no heartbeats. A test says when a node is not ready.
	c.Spawn("kube-controller-manager", append(common, "--service-account-private-key-file=sa.key",
		"--flex-volume-plugin-dir="+filepath.Join(c.Dir, "flex"), "--node-monitor-grace-period=24h")...)
	c.Spawn("kube-scheduler", common...)
	return c
}

// StartAPIServer returns once it is ready.
func (c *Cluster) StartAPIServer() {
	c.apiServer = c.Spawn("kube-apiserver", c.apiFlags...)
	scheme := runtime.NewScheme()
	must(0, corev1.AddToScheme(scheme))
	config := rest.CopyConfig(c.Config)
	config.GroupVersion, config.APIPath = &corev1.SchemeGroupVersion, "/api"
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		client, err := rest.RESTClientFor(config) // which fails until the API server has written its certificate
		if err == nil {
			err = client.Get().AbsPath("/readyz").MaxRetries(0).Do(c.t.Context()).Error()
		}
		if err == nil {
			c.REST = cmp.Or(c.REST, client)
			return
		} else if time.Now().After(deadline) {
			c.t.Fatalf("the API server is not ready: %v\n%s", err, must(os.ReadFile(c.apiServer.Log)))
		}
	}
}

// KillAPIServer leaves the other parts running.
func (c *Cluster) KillAPIServer() { c.apiServer.Kill() }

// Write makes a file in the cluster's folder, and returns its path.
func (c *Cluster) Write(name, content string) string {
	path := filepath.Join(c.Dir, name)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// WriteKubeconfig returns the path of a new one.
func (c *Cluster) WriteKubeconfig(name, server, authority, token string) string {
	return c.Write(name, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}],
  users: [{name: test, user: {token: %q}}], contexts: [{name: test, context: {cluster: test, user: test}}]}
`, server, authority, token))
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(context.Background(), filepath.Join(c.Tools, "bin", program), args...)
	command.Env = []string{"HOME=" + c.Dir, "KUBECONFIG=" + c.Kubeconfig}
	return command
}

// Spawn starts one of the programs in the cluster's folder.
func (c *Cluster) Spawn(program string, args ...string) *Process {
	log := must(os.CreateTemp(c.Dir, program+"-*.log"))
	defer log.Close()
	p := &Process{Cmd: c.command(program, args...), Log: log.Name(), done: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr = c.Dir, log, log
	must(0, p.Start())
	go func() {
		_ = p.Wait() // it runs until it is killed
		close(p.done)
	}()
	c.t.Cleanup(p.Kill)
	return p
}

// Run runs kubectl or helm as an admin, and returns all that it printed.
func (c *Cluster) Run(input, program string, args ...string) (string, error) {
	command := c.command(program, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// Get decodes the object or the list at a path, which may have a query.
func Get[T any](c *Cluster, path string) (value T, _ error) {
	body, err := c.REST.Get().RequestURI(path).SetHeader("Accept", "application/json").DoRaw(context.Background())
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(body, &value)
}

// Post creates an object from its JSON or YAML.
func (c *Cluster) Post(path, object string) error {
	return c.REST.Post().AbsPath(path).SetHeader("Content-Type", "application/yaml").Body([]byte(object)).
		Do(context.Background()).Error()
}

// Patch merges some JSON into an object.
func (c *Cluster) Patch(path, patch string) error {
	return c.REST.Patch(types.MergePatchType).AbsPath(path).Body([]byte(patch)).Do(context.Background()).Error()
}
