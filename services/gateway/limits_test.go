package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/input/clusterfile"
)

// ask returns the status, Retry-After and body of an answer.
func ask(t *testing.T, client *http.Client, method, url, token, body string) string {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text := strings.ReplaceAll(string(must(io.ReadAll(response.Body))), `\"`, `"`)
	return fmt.Sprintf("%d [%s] %s", response.StatusCode, response.Header.Get("Retry-After"), text)
}

func expect(t *testing.T, got, start, part string) {
	t.Helper()
	if !strings.HasPrefix(got, start) || !strings.Contains(got, part) {
		t.Errorf("got %.300s\nwant %s and %s", got, start, part)
	}
}

func TestABadBodyNamesItsFieldAndNoSecret(t *testing.T) {
	s := newStage(t)
	for request, want := range map[string]string{
		`jobs {"env":{"A":"7777","B":7777}}`:                 `env["B"] is a number, expected a string`,
		`jobs {"env":["A=7777"]}`:                            "env is a list, expected an object, each value a string",
		`jobs {"env":{"A=7777":null}}`:                       `env["A"] is null`,
		`jobs {"env":{"A":"7777\ud800"}}`:                    `env["A"] is not valid Unicode`,
		`jobs {"env":{"A":"7777","A":"7777"}}`:               "env has a key that is repeated",
		`jobs {"gpus":{"env":"7777"}}`:                       "gpus is an object, expected a number",
		`jobs {"command":["a",7777]}`:                        "command[1] is a number, expected a string",
		`jobs {"dry_run":true,"dryRun":true}`:                "dry_run is given twice",
		`jobs {"budget":"` + strings.Repeat("7", 5e3) + `"}`: "budget has 5000 bytes, more than the 4096",
		`destinations {"secret":7777}`:                       "secret is a number, expected a string",
		`invoices/x:credit {}`:                               "number, in the path, is not a whole number",
		`nodes/n:drain {"begin_after":"1s","begin_time":""}`: "begin_after and begin_time are both given",
	} {
		path, body, _ := strings.Cut(request, " ")
		got := ask(t, http.DefaultClient, http.MethodPost, s.url+"/v1/"+path, "admin", body)
		expect(t, got, "400", want)
		if strings.Contains(got, "7777") {
			t.Errorf("the value is echoed: %.300s", got)
		}
	}
}

func TestAUserBeyondTheirRateIsToldWhenToReturn(t *testing.T) {
	s := newStage(t)
	slow := must(clusterfile.Parse([]byte("api: {requests_per_second: 1, burst: 1}")))
	slow.Budgets = slow.Budgets.Identify(nil, speech)
	s.commit(0, event.ConfigApplied{Revision: 2, Config: slow})
	for _, path := range []string{"/v1/nodes", "/v1/events"} {
		var got string
		for i := 0; i < 100 && !strings.HasPrefix(got, "429"); i++ {
			got = ask(t, http.DefaultClient, http.MethodGet, s.url+path, "sam", "")
		}
		expect(t, got, "429 [1]", "sam has made more than 1 requests a second")
		expect(t, ask(t, http.DefaultClient, http.MethodGet, s.url+path, "admin", ""), "200", "")
	}
}
