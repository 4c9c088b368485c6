"""A module with an object of every kind that steps can use, and cases that pass on it."""

from support.sets import with_steps

CODE = {
    "things.py": """
        import asyncio, collections.abc, contextlib, contextvars, dataclasses, enum, itertools, os, time

        RATE, log = 2, []
        user = contextvars.ContextVar("user")

        class Size(enum.Enum):
            BIG = 1

        class Box:
            __slots__ = ("content", "size")
            def __init__(self, content=None): self.content, self.size = content, Size.BIG
            def __eq__(self, other): return True
            def __hash__(self): return 1
            @property
            def doubled(self): return self.content * RATE
            @property
            def tripped(self): return self.contnet
            def fail(self): raise KeyError("no lid")

        @dataclasses.dataclass
        class Node:
            name: str
            parent: object = None
            children: list = dataclasses.field(default_factory=list)
            @property
            def depth(self): return 1 + self.parent.depth if self.parent else 0

        class Headers(collections.abc.Mapping):
            def __getitem__(self, key): return {"age": "7"}[key.lower()]
            def __iter__(self): return iter(["age"])
            def __len__(self): return 1

        class Line:
            def __init__(self): self.queue, self.loops = asyncio.Queue(), set()
            async def send(self, item):
                self.loops.add(asyncio.get_running_loop())
                await self.queue.put(item)
            def listen(self): return asyncio.create_task(self.queue.get())
            async def __aenter__(self):
                self.task = asyncio.current_task()
                return self
            async def __aexit__(self, *error): log.append(self.task is asyncio.current_task())

        @contextlib.contextmanager
        def opened(name, fails=""):
            if fails == "first": raise OSError("locked")
            token = user.set(name)
            yield name.upper()
            user.reset(token)
            log.append(name)
            if fails == "last": raise OSError("disk full")

        def tree():
            root = Node("root")
            root.children.append(Node("leaf", root))
            return root

        def echo(*args, **kwargs): return [*args, *kwargs.values()]
        def created(): return {"id": 7, "at": time.time(), "tags": [{"a b": 1, "c": object()}]}
        def blocking(): return asyncio.run(asyncio.sleep(0, "own loop"))
        def numbers(): yield from (1, 2); raise OverflowError
        async def later(): yield 1; yield 2
        async def refuse(): raise TimeoutError("late")
        def crash(): os._exit(0)
    """
}
PASSING = with_steps(
    references="""
        call: things:created, as: made
        call: things:Box, args: [!ref "made[id]"], as: box
        call: things:echo, args: [{k: [!ref box.doubled ]}], kwargs: {a-b: !ref things:RATE }, expect: [{k: [14]}, 2]
        call: things:echo, args: [!format "/{made[id]}/{{x}}/{things:RATE}"], expect: ["/7/{x}/2"]
        get: "made[tags][-1]['a b']", expect: 1
        get: "made[nothing]", raises: KeyError
    """,
    assignment="""
        call: things:Box, as: list
        set: list.content, to: 5
        set: things:RATE, to: 3
        get: list.doubled, expect: 15.01, tolerance: 0.1
        set: things:RATE, to: 2
        set: list.doubled, to: 1, raises: AttributeError
        call: builtins:dict, as: table
        set: "table[0]", to: null
        get: table, expect: {0: null}
    """,
    objects="""
        call: things:Box, args: [!things:Box {content: 2}], as: box
        get: box, expect: !things:Box {size: !things:Size BIG, content: !object {doubled: 4}}
        call: things:tree, expect: !object {children: [!things:Node {depth: 1, parent: !object {name: root}}]}
        call: urllib.parse:urlsplit, args: [//a:1], as: url, expect: !urllib.parse:SplitResult {port: 1}
        get: url, expect: !tuple ["", "a:1", "", "", ""]
        call: box.fail, raises: LookupError, message: no lid
    """,
    mappings="""
        call: things:created, expect: !partial {id: 7, tags: [!partial {a b: 1}]}
        call: things:Headers, expect: !partial {Age: "7"}
    """,
    iterators="""
        call: itertools:count, args: [5], as: endless
        call: builtins:next, args: [!ref endless], expect: 5
        call: builtins:iter, args: [[1, 2]], as: short, expect: !iterator [1, 2]
        call: builtins:next, args: [!ref short], raises: StopIteration
        call: things:numbers, as: numbers
        call: builtins:list, args: [!ref numbers], raises: OverflowError
    """,
    contexts="""
        call: things:log.clear
        call: things:opened, args: [a], enter: true, as: outer, expect: A
        call: things:opened, args: [b, first], enter: true, raises: OSError
        call: things:opened, args: [c, last], enter: true, expect: C
        get: things:log, expect: []
        exit: things:opened, raises: OSError, message: disk full
        call: things:user.get, expect: a
        exit: outer
        get: things:log, expect: [c, a]
    """,
    awaited="""
        call: things:log.clear
        call: things:blocking, expect: own loop
        call: things:Line, enter: true, as: line
        call: line.listen, as: listening
        call: line.send, args: [1]
        call: line.send, args: [2]
        call: asyncio:wait_for, args: [!ref listening, 5], expect: 1
        call: builtins:len, args: [!ref line.loops], expect: 1
        call: things:later, expect: !iterator [1, 2]
        call: things:refuse, raises: TimeoutError
        exit: line
        get: things:log, expect: [true]
    """,
)
