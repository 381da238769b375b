"""The names that the detector is asked for, by the class that each one teaches."""

from __future__ import annotations

_LISTS = {
    "person": "person, man, woman, child, baby, cartoon character, anime character, robot",
    "dog": "dog",
    "cat": "cat",
    "bird": "bird, duck, swan, owl, chicken, penguin",
    "animal": "animal, horse, cow, sheep, goat, deer, bear, elephant, giraffe, zebra, lion, tiger, monkey, squirrel, "
    "rabbit, fox, pig, seal, fish, jellyfish, insect, butterfly, bee, dragonfly, spider, snail, frog, lizard, turtle, "
    "dragon, monster",
    "vehicle": "car, truck, bus, train, tram, motorcycle, bicycle, boat, ship, airplane, helicopter, tractor, "
    "hot air balloon, spaceship",
    "building": "building, house, church, castle, tower, lighthouse, windmill, temple, barn, monument, ferris wheel",
    "plant": "flower, tree, potted plant, mushroom, leaf, bouquet",
    "food": "food, plate of food, cake, fruit, burger, pizza, ice cream, drink",
    "object": "object, product, toy, doll, statue, sculpture, bottle, can, jar, cup, bowl, vase, box, bag, shoe, "
    "watch, jewellery, sunglasses, camera, phone, laptop, headphones, guitar, chair, sofa, bench, lamp, street light, "
    "clock, book, ball, umbrella, sign, flag, machine, fire hydrant, candle, sword, fountain, moon",
    "part": "human face, human head, text, logo",
}

CLASS_OF = {name: kind for kind, names in _LISTS.items() for name in names.split(", ")}
NAMES = tuple(CLASS_OF)
IS_WHOLE = tuple(kind != "part" for kind in CLASS_OF.values())
