package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// forwardPort returns the local address that leads to a port of a job.
func (c *cluster) forwardPort(id, port string, flags ...string) (address string, _ *daemon) {
	d := c.launch(c.command(c.t.Context(), append([]string{"port-forward", id, "0:" + port}, flags...)...))
	eventually(c.t, "the port is forwarded", func() bool {
		_, err := fmt.Sscanf(d.said(), "Forwarding %s to", &address)
		return err == nil
	})
	return address, d
}

func fetch(ctx context.Context, method, url string) (string, error) {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, method, url, nil)))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestJupyterLabRunsACellThroughAForwardedPort(t *testing.T) {
	jupyter := labProgram(t, "jupyter-lab")
	c := newCluster(t).start()
	ada := c.ebb("token", "create", "--user", "ada")
	_, port, _ := strings.Cut(freeAddress(t), ":")
	id := c.submit("--token "+ada+" --gpus 2", "HOME=$PWD "+jupyter+" --allow-root --no-browser --port "+port+
		" --IdentityProvider.token=sesame --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate & await done")
	c.awaitState(id, ebbv1.State_STATE_RUNNING)
	address, forwarder := c.forwardPort(id, port, "--token", ada)
	eventually(t, "JupyterLab answers", func() bool {
		page, _ := fetch(t.Context(), http.MethodGet, "http://"+address+"/lab?token=sesame")
		return strings.Contains(page, "<title>JupyterLab</title>")
	})

	var kernel struct{ ID string }
	must(0, json.Unmarshal([]byte(must(fetch(t.Context(), http.MethodPost, "http://"+address+"/api/kernels?token=sesame"))), &kernel))
	channel, _, _, err := ws.Dial(t.Context(), "ws://"+address+"/api/kernels/"+kernel.ID+"/channels?token=sesame")
	must(0, err)
	must(0, channel.SetDeadline(time.Now().Add(patience)))
	must(0, wsutil.WriteClientText(channel, []byte(`{"channel": "shell", "parent_header": {}, "metadata": {},
		"header": {"msg_id": "1", "msg_type": "execute_request", "session": "s", "username": "", "version": "5.3"},
		"content": {"silent": false,
			"code": "import os; print(os.environ['CUDA_VISIBLE_DEVICES'] + ' ' + str(6 * 7) * 200000)"}}`)))
	for said := ""; !strings.Contains(said, "0,1 "+strings.Repeat("42", 200000)); {
		said = string(must(wsutil.ReadServerText(channel)))
	}
	must(0, channel.Close())

	// Neither the node's own ports nor a teammate's job can be reached.
	_, gateway, _ := strings.Cut(strings.TrimPrefix(c.url, "http://"), ":")
	for says, call := range map[string][]string{
		"no process of the job listens": {gateway, ada},
		"only they or an admin":         {port, c.teammate()},
	} {
		address, refused := c.forwardPort(id, call[0], "--token", call[1])
		if page, err := fetch(t.Context(), http.MethodGet, "http://"+address+"/readyz"); err == nil {
			t.Errorf("port %s answered %q", call[0], page)
		}
		eventually(t, "the client says "+says, func() bool { return strings.Contains(refused.said(), says) })
	}
	c.write("done", "")
	<-forwarder.done
	if !forwarder.ProcessState.Success() {
		t.Errorf("when the job ended, port-forward said %s", forwarder.said())
	}
}

// teammate returns the token of someone who sees ada's jobs.
func (c *cluster) teammate() string {
	c.ebb("apply", "-f", c.write("cluster.yaml", "budgets: [{name: default, members: [ada, bob]}]"))
	return c.ebb("token", "create", "--user", "bob")
}
