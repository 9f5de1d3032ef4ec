package console

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestADemoSaysSoEvenToAStranger(t *testing.T) {
	for _, demo := range []bool{false, true} {
		answer := httptest.NewRecorder()
		(&Console{Demo: demo, Logger: slog.Default()}).Handler().ServeHTTP(answer,
			httptest.NewRequestWithContext(t.Context(), http.MethodGet, root, nil))
		if marked := strings.Contains(answer.Body.String(), "are pretend"); answer.Code != http.StatusUnauthorized ||
			marked != demo {
			t.Errorf("demo: %v, marked: %v, status: %d", demo, marked, answer.Code)
		}
	}
}

func TestOutputKeepsJoinersAndObeysBackspaces(t *testing.T) {
	if got, want := plain("10%\b\b\b99% a\u200db\n"), "99% a\u200db\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
