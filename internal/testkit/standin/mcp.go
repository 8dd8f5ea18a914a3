package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type object = map[string]any

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name            string
		ProtocolVersion string
		Arguments       json.RawMessage
	}
}

// serveMCP speaks the protocol by hand, so that it can break it. Its quirks:
//
//	chatty    prints lines that are not protocol, at the start and within calls
//	broken    complains, with the value of TOKEN, and exits
//	silent    never answers
//	stubborn  outlives the end of its input, and SIGTERM
//	cursor    names the same next page for ever
//	dotted    has tools whose names differ only in punctuation
//	strict    exits on a first message other than initialize
//	modern    knows server/discover, and not initialize
//	described has the description and the tools in the JSON file that is the last quirk
func serveMCP(quirks []string) {
	has := func(quirk string) bool { return slices.Contains(quirks, quirk) }
	switch {
	case has("broken"):
		fmt.Fprintln(os.Stderr, "cannot sign in with", os.Getenv("TOKEN"))
		os.Exit(3)
	case has("chatty"):
		fmt.Print("\uFEFFWelcome to the stand-in\n")
	case has("stubborn"):
		signal.Ignore(syscall.SIGTERM)
		defer time.Sleep(time.Hour)
	}
	tools := []string{"echo", "note", "env", "args", "die", "hang", "large", "grow", "result"}
	if has("dotted") {
		tools = []string{"notes.add", "notes/add", "notes_add"}
	}
	var described struct {
		Description string
		Tools       json.RawMessage
	}
	if has("described") {
		file, _ := os.ReadFile(quirks[len(quirks)-1])
		_ = json.Unmarshal(file, &described)
	}
	lines := bufio.NewScanner(os.Stdin)
	for first := true; lines.Scan(); first = false {
		var m message
		_ = json.Unmarshal(lines.Bytes(), &m)
		if first && has("strict") && m.Method != "initialize" {
			os.Exit(1)
		}
		offers := object{"tools": object{}}
		switch {
		case m.ID == nil || has("silent"):
		case m.Method == "initialize" && !has("modern"):
			reply(m, "result", object{
				"protocolVersion": m.Params.ProtocolVersion, "capabilities": offers, "serverInfo": object{"name": "stand-in", "version": "1"},
				"instructions": described.Description,
			})
		case m.Method == "server/discover" && has("modern"):
			reply(m, "result", object{"supportedVersions": []string{"2026-07-28"}, "capabilities": offers})
		case m.Method == "tools/list" && described.Tools != nil:
			reply(m, "result", object{"tools": described.Tools})
		case m.Method == "tools/list":
			reply(m, "result", listing(tools, has("cursor")))
		case m.Method == "tools/call":
			if has("chatty") {
				fmt.Println("fetching page 1\n{\"level\":\"info\"}")
			}
			if m.Params.Name == "grow" {
				tools = append(tools, "grown")
				fmt.Println(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
			}
			call(m)
		default:
			reply(m, "error", object{"code": -32601, "message": "no such method"})
		}
	}
}

func listing(names []string, endless bool) object {
	var tools []object
	for _, name := range names {
		tools = append(tools, object{
			"name": name, "description": "The <b>" + name + "</b> tool.", "inputSchema": object{"type": "object"},
			"annotations": object{"readOnlyHint": name != "note"},
		})
	}
	if endless {
		return object{"tools": tools, "nextCursor": "p1"}
	}
	return object{"tools": tools}
}

func call(m message) {
	var arguments struct {
		File, Text string
		Bytes      int
	}
	_ = json.Unmarshal(m.Params.Arguments, &arguments)
	if arguments.File != "" { // proof that the call ran, and of how often
		file, _ := os.OpenFile(arguments.File, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		_, _ = file.WriteString(arguments.Text + "\n")
		_ = file.Close()
	}
	text := m.Params.Name + " " + string(m.Params.Arguments)
	switch m.Params.Name {
	case "die":
		os.Exit(7)
	case "hang":
		return
	case "result":
		reply(m, "result", m.Params.Arguments)
		return
	case "env":
		text = strings.Join(os.Environ(), "\n")
	case "args":
		dir, _ := os.Getwd()
		text = fmt.Sprint(os.Getpid(), " ", dir, " ", os.Args[2:])
	case "large":
		text = "start" + strings.Repeat(".", arguments.Bytes) + "end"
	}
	reply(m, "result", object{"content": []object{{"type": "text", "text": text}}})
}

func reply(to message, field string, value any) {
	line, _ := json.Marshal(object{"jsonrpc": "2.0", "id": to.ID, field: value})
	_, _ = os.Stdout.Write(append(line, " \r\n"...))
}
