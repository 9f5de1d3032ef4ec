package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// A jobServer is a web server on another port of the console's host. It records all that a browser sends it, and its
// page tries to read and to cancel a job.
type jobServer struct {
	jobPage string

	mu       sync.Mutex
	received []http.Header
}

func (s *jobServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, r.Header)
	w.Header().Set("Content-Type", "text/html")
	fmt.Fprintf(w, `<form method=post action="%s/cancel"><button>Win</button></form><iframe src="%[1]s"></iframe>
		<script>Promise.allSettled([
			fetch("%[1]s", {credentials: "include"}).then(response => response.text()),
			fetch("%[1]s/cancel", {method: "POST", mode: "no-cors", credentials: "include"}),
		]).then(([page]) => document.title = ["read", page.status, "stored", localStorage.length].join(" "))</script>`,
		s.jobPage)
}

// replays returns each set of headers as it was received, and again with each of its values offered as the session.
func (s *jobServer) replays() (all []http.Header) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, received := range s.received {
		header := received.Clone()
		header.Del("Accept-Encoding")
		header.Del("Origin")
		header.Set("Sec-Fetch-Site", "same-origin")
		all = append(all, header)
		for _, values := range received {
			for value := range strings.FieldsFuncSeq(values[0], func(r rune) bool {
				return strings.ContainsRune("=;/#", r)
			}) {
				forged := header.Clone()
				forged.Set("Ebb-Session", value)
				all = append(all, forged)
			}
		}
	}
	return all
}

func TestAServerOnAnotherPortCannotUseTheConsole(t *testing.T) {
	c, b := signedInBrowser(t)
	id := c.submit("--hold --name moonshot", "true")
	server := &jobServer{jobPage: c.url + "/console/jobs/" + id}
	site := httptest.NewServer(server)
	defer site.Close()

	b.open(server.jobPage)
	b.awaitText("#name", "moonshot")
	b.open(site.URL + "/console/jobs/" + id)
	b.awaitText("title", "read rejected stored 0")
	b.press("button")
	b.await("location.pathname.endsWith('/cancel') && document.readyState == 'complete'")

	replays := server.replays()
	if !slices.ContainsFunc(replays, func(h http.Header) bool {
		return strings.Contains(h.Get("User-Agent"), "Chrome")
	}) {
		t.Fatal("the browser sent the other server nothing")
	}
	for _, header := range replays {
		for method, url := range map[string]string{
			http.MethodGet: server.jobPage, http.MethodPost: server.jobPage + "/cancel",
		} {
			request := must(http.NewRequestWithContext(t.Context(), method, url, nil))
			request.Header = header
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			body := string(must(io.ReadAll(response.Body)))
			must(0, response.Body.Close())
			if response.StatusCode != http.StatusUnauthorized || strings.Contains(body, "moonshot") {
				t.Fatalf("%s %s gave %d with the headers %v", method, url, response.StatusCode, header)
			}
		}
	}
	if state := c.job(id).GetState(); state != ebbv1.State_STATE_QUEUED {
		t.Errorf("the job is %s", state)
	}
}
