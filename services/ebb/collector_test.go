package main

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	metricsservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A collector takes OTLP over both protocols on one port, from those who have its key.
type collector struct {
	url string

	mu      sync.Mutex
	spans   map[string]span     // by id
	metrics map[string][]string // names, by service
}

type span struct {
	service, name     string
	trace, id, parent string
	start, end        uint64
}

type spanReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*collector
}

type metricReceiver struct {
	metricsservice.UnimplementedMetricsServiceServer
	*collector
}

func newCollector(t *testing.T, key string) *collector {
	c := &collector{spans: map[string]span{}, metrics: map[string][]string{}}
	spans, metrics, overGRPC := spanReceiver{collector: c}, metricReceiver{collector: c}, grpc.NewServer()
	traceservice.RegisterTraceServiceServer(overGRPC, spans)
	metricsservice.RegisterMetricsServiceServer(overGRPC, metrics)
	mux := http.NewServeMux()
	mux.Handle("/", overGRPC)
	mux.Handle("POST /v1/traces", overHTTP(spans.Export))
	mux.Handle("POST /v1/metrics", overHTTP(metrics.Export))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Key") != key {
			t.Errorf("%s came without its header", r.URL)
		}
		mux.ServeHTTP(w, r)
	}))
	server.Config.Protocols = &http.Protocols{}
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func overHTTP[M, R any, P interface {
	*M
	proto.Message
}](export func(context.Context, P) (R, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := P(new(M))
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, request) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		must(export(r.Context(), request))
	}
}

func serviceName(resource []*common.KeyValue) string {
	return resource[slices.IndexFunc(resource, func(a *common.KeyValue) bool {
		return a.GetKey() == "service.name"
	})].GetValue().GetStringValue()
}

func (c spanReceiver) Export(
	_ context.Context, r *traceservice.ExportTraceServiceRequest,
) (*traceservice.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range r.GetResourceSpans() {
		for _, scope := range process.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				id := hex.EncodeToString(s.GetSpanId())
				c.spans[id] = span{
					serviceName(process.GetResource().GetAttributes()), s.GetName(),
					hex.EncodeToString(s.GetTraceId()), id, hex.EncodeToString(s.GetParentSpanId()),
					s.GetStartTimeUnixNano(), s.GetEndTimeUnixNano(),
				}
			}
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

func (c metricReceiver) Export(
	_ context.Context, r *metricsservice.ExportMetricsServiceRequest,
) (*metricsservice.ExportMetricsServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range r.GetResourceMetrics() {
		service := serviceName(process.GetResource().GetAttributes())
		for _, scope := range process.GetScopeMetrics() {
			for _, m := range scope.GetMetrics() {
				c.metrics[service] = append(c.metrics[service], m.GetName())
			}
		}
	}
	return &metricsservice.ExportMetricsServiceResponse{}, nil
}

// lineage returns a span and its ancestors, eldest first, as far as they have arrived.
func (c *collector) lineage(id string) (line []span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s, found := c.spans[id]; found; s, found = c.spans[s.parent] {
		line = slices.Insert(line, 0, s)
	}
	return line
}

func (c *collector) children(id string) (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.spans {
		if s.parent == id {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return names
}

func (c *collector) metricsOf(service string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.metrics[service])
}
