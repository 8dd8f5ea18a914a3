// Peer is what the gateway is measured with and against.
//
//	peer stdio          an echo server that does as little as MCP allows
//	peer http PORT      the same over Streamable HTTP
//	peer proxy PORT URL a proxy that only forwards bytes
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

func main() {
	switch os.Args[1] {
	case "stdio":
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if !flood(lines.Bytes()) {
				_, _ = os.Stdout.Write(answer(lines.Bytes()))
			}
		}
	case "http":
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(serve)))
	case "proxy":
		target, err := url.Parse(os.Args[3])
		if err != nil {
			log.Fatal(err)
		}
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport, proxy.BufferPool = &http.Transport{MaxIdleConnsPerHost: 64}, new(buffers)
		log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[2], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Else the server may close a request's body under the proxy, which then cuts the answer short.
			_ = http.NewResponseController(w).EnableFullDuplex()
			proxy.ServeHTTP(w, r)
		})))
	}
}

type buffers struct{ pool sync.Pool }

func (b *buffers) Put(buffer []byte) { b.pool.Put(&buffer) }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 32<<10)
}

func serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch reply := answer(body); {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case reply == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
		_, _ = w.Write(reply)
	}
}

// megabyte is like a file that a tool has read: lines, with some quotes.
var megabyte = strings.Repeat(`A line of a text file, with a \"quoted\" word in it, and its end\n`, 1<<20/66)

// flood answers a call of the tool "large" with as many MiB as the variable FLOOD_MIB says, if that is set.
func flood(line []byte) (answered bool) {
	if floodMiB == 0 || gjson.GetBytes(line, "params.name").Str != "large" {
		return false
	}
	fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"`, gjson.GetBytes(line, "id").Raw)
	dots := bytes.Repeat([]byte{'.'}, 1<<20)
	for range floodMiB {
		_, _ = os.Stdout.Write(dots)
	}
	fmt.Println(`"}]}}`)
	return true
}

var floodMiB, _ = strconv.Atoi(os.Getenv("FLOOD_MIB"))

// moreTools are as many as the variable TOOLS says.
func moreTools() string {
	count, _ := strconv.Atoi(os.Getenv("TOOLS"))
	var tools strings.Builder
	for i := range count {
		fmt.Fprintf(&tools, `,{"name":"get_record_%d","description":"Returns the record of kind %[1]d, with its owner and the time of its last change.",`+
			`"inputSchema":{"type":"object","properties":{"id":{"type":"string","description":"The record's id"}}}}`, i)
	}
	return tools.String()
}

func answer(line []byte) []byte {
	request := gjson.ParseBytes(line)
	var reply string
	switch request.Get("method").Str {
	case "initialize":
		reply = `"result":{"protocolVersion":` + request.Get("params.protocolVersion").Raw + `,"capabilities":{"tools":{}},"serverInfo":{"name":"peer","version":"1"}}`
	case "tools/list":
		reply = `"result":{"tools":[{"name":"echo","inputSchema":{"type":"object"}},{"name":"large","inputSchema":{"type":"object"}}` + moreTools() + "]}"
	case "tools/call":
		if request.Get("params.name").Str == "large" {
			return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"%s"}]}}`+"\n", request.Get("id").Raw, megabyte)
		}
		reply = `"result":{"content":[{"type":"text","text":` + request.Get("params.arguments.text").Raw + `}]}`
	default:
		reply = `"error":{"code":-32601,"message":"no such method"}`
	}
	if !request.Get("id").Exists() {
		return nil
	}
	return []byte(`{"jsonrpc":"2.0","id":` + request.Get("id").Raw + "," + reply + "}\n")
}
