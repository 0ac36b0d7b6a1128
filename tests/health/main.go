// Prints how Flux and Argo CD would judge each resource in a JSON array on standard input.
// It uses the libraries that they use: kstatus, and gopher-lua for the script that its argument names.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

type verdict struct {
	Kstatus     string `json:"kstatus"`
	Argo        string `json:"argo"`
	ArgoMessage string `json:"argoMessage"`
}

func toLua(state *lua.LState, value any) lua.LValue {
	switch typed := value.(type) {
	case map[string]any:
		table := state.NewTable()
		for key, item := range typed {
			table.RawSetString(key, toLua(state, item))
		}
		return table
	case []any:
		table := state.NewTable()
		for _, item := range typed {
			table.Append(toLua(state, item))
		}
		return table
	case string:
		return lua.LString(typed)
	case bool:
		return lua.LBool(typed)
	case int64:
		return lua.LNumber(typed)
	case float64:
		return lua.LNumber(typed)
	}
	return lua.LNil
}

// Only the base library is open, since Argo CD withholds most of the others by default.
func runScript(path string, resource map[string]any) (*lua.LTable, error) {
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetTop(0)
	state.SetGlobal("obj", toLua(state, resource))
	if err := state.DoFile(path); err != nil {
		return nil, err
	}
	health, isTable := state.Get(-1).(*lua.LTable)
	if !isTable {
		return nil, fmt.Errorf("%s returned no table", path)
	}
	return health, nil
}

func judge(script string, resource *unstructured.Unstructured) (verdict, error) {
	computed, err := status.Compute(resource)
	if err != nil {
		return verdict{}, err
	}
	health, err := runScript(script, resource.Object)
	if err != nil {
		return verdict{}, err
	}
	return verdict{
		Kstatus:     computed.Status.String(),
		Argo:        health.RawGetString("status").String(),
		ArgoMessage: lua.LVAsString(health.RawGetString("message")),
	}, nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: health SCRIPT.lua <RESOURCES.json")
	}
	var resources []*unstructured.Unstructured
	if err := json.NewDecoder(os.Stdin).Decode(&resources); err != nil {
		log.Fatal(err)
	}
	verdicts := []verdict{}
	for _, resource := range resources {
		found, err := judge(os.Args[1], resource)
		if err != nil {
			log.Fatalf("%s: %v", resource.GetName(), err)
		}
		verdicts = append(verdicts, found)
	}
	if err := json.NewEncoder(os.Stdout).Encode(verdicts); err != nil {
		log.Fatal(err)
	}
}
