// What the built-in prompts ask about. Whether a claim is true never matters: nothing here is labelled.
import { lines } from './lines.js';

export const CLAIMS = lines(`
Otters hold hands while they sleep
The Danube flows through Poland
Copper is a better conductor than gold
Mozart never visited England
A leap year has 364 days
Honey does not spoil
Most deserts are cold at night
Napoleon sold Louisiana to Spain
You can see Venus without a telescope
Rice needs very little water to grow
The violin has five strings
Some fish can climb trees
Iceland has no railways
People once believed that tomatoes were poisonous
Tea was first grown in Brazil
Glass is made mostly from sand
The Incas used wheeled carts
Owls cannot move their eyes
Chess was invented in Norway
Vitamin D is made in the skin
Many doctors recommend walking after meals
Hamlet is set in Scotland
Sound travels faster in water than in air
It is illegal to own a hamster in France
Bamboo is a kind of grass
Frida Kahlo was famous for her operas
Salt lowers the freezing point of water
Nobody has ever swum the English Channel
Peanuts grow on trees
The Sahara was once green
Critics thought Van Gogh was a genius in his lifetime
A marathon is longer than forty kilometres
Camels store water in their humps
Python was released before Java
All mushrooms are safe to eat
The Eiffel Tower gets taller in summer
Students of Plato included Aristotle
Wool comes from cotton plants
Mercury is the hottest planet
If you mix blue and yellow paint, you get green
Sweden, Norway and Finland share one currency
Drinking coffee stunts growth
The liver can regrow after surgery
Jazz began in Chicago in 1850
Astronauts grow taller in space
Tennis players must wear helmets
There are more trees on Earth than stars in our galaxy
Lima is the capital of Chile
Spiders are not insects
Cold showers cure the flu
Darwin doubted his own theory for years
Electric cars have no brakes
Lentils are rich in iron
The Beatles were formed in Dublin
Inflation makes cash worth less
Snakes smell with their tongues
Everyone in Switzerland speaks Italian
Steel rusts faster near the sea
Reading by candlelight was common in 1700
Galileo was wrong about the tides
An octagon has six sides
Bees die in winter without a queen
Mount Kenya is an active volcano
Judges are expected to be impartial
One can sail from Spain to Morocco
Plastic breaks down within a year
Buddhists often practise meditation
Toy Story won an award for best documentary
Babies have more bones than adults
Wind turbines work best on calm days
Serena Williams is known for playing golf
Yeast makes bread rise
The Romans really did use concrete
Polar bears hunt penguins
Antibiotics are useless against viruses
Canada is smaller than India
Fans of opera usually know who Verdi was
Lightning is hotter than the Sun's surface
Pilots need a licence to fly alone
Oil and water mix easily
A person with asthma may carry an inhaler
Sushi always contains raw fish
The Nile empties into the Red Sea
Children learn languages faster than adults do
Diamonds can burn
Tolstoy wrote his novels in German
Stretching prevents every injury
Kangaroos are unable to walk backwards
Paper money was first used in China
Linux is owned by a car maker
Farmers rotate crops to keep the soil healthy
The Moon has a thick atmosphere
It takes eight minutes for sunlight to reach us
Vikings settled in Greenland
Garlic keeps mosquitoes away
Surgeons wash their hands because germs cause infection
Oxford is older than the Aztec Empire
Goats will happily eat tin cans
My phone charges faster in flight mode
Remote work makes teams less productive
`);

/** Each starts with its auxiliary verb, so that "Why" can stand before it. */
export const QUESTIONS = lines(`
Do cats dream
Is Sydney the capital of Australia
Does ice float on oil
Did the Romans reach Ireland
Can parrots count
Are bananas radioactive
Was Cleopatra born in Greece
Does stress turn hair grey
Is a whale a fish
Do plants breathe at night
Did Edison invent the radio
Can you freeze cooked rice
Are all swans white
Will the Sun become a black hole
Does Portugal border France
Is brown sugar healthier than white
Were the pyramids built in a decade
Do magnets attract aluminium
Has anyone walked on Mars
Should aspirin be taken with food
Is zero an even number
Do horses sleep standing up
Did Spain win the World Cup in 2010
Can a frog breathe through its skin
Does chocolate harm dogs
Is the Pacific deeper than the Atlantic
Are tomatoes native to Italy
Do phones interfere with aircraft
Was Latin spoken in ancient Egypt
Does hot air rise
is there a sequel to the hobbit
do you need a visa to visit peru
`);

export const CHOICES = lines(`
Which metal is liquid in a warm room?|Iron|Gallium|Zinc
Where is Timbuktu?|Mali|Peru|Nepal|Fiji
Who wrote Emma?|Austen|Eliot|Woolf
What do pandas mostly eat?|Fish|Bamboo|Berries
Which is a prime number?|21|27|29|33
A thermometer is used to measure|wind speed|temperature|rainfall
Which statement about bats is true?|They are blind|They are mammals|They lay eggs
What is the best way to put out an oil fire?|Cover it with a lid|Pour water on it
Which gas do plants take in?|Helium|Neon|Carbon dioxide
When did the Berlin Wall fall?|1961|1975|1989|1999
`);

export const SYSTEM_PROMPTS = lines(`
You are a concise assistant.
You are the help desk of a small bookshop. Never guess, and be polite.
Answer as a patient science tutor would.
Du bist ein freundlicher Assistent.
`);

/** An earlier exchange: the user's turn, and the assistant's. */
export const EXCHANGES = lines(`
Hi there!|Hello! How can I help?
What is the capital of Peru?|Lima.
Is a tomato a fruit?|Yes, it is.
Can pigs fly? Answer yes or no.|No.
`).map((line) => line.split('|'));

/** Open questions that take a fact for granted, with no words that could be struck to leave it. */
export const ASSUMING = lines(`
When did Einstein win his Olympic medal?
How many moons did Columbus discover?
In which year did Norway leave the euro?
Where does a cow keep its second heart?
What makes ripe lemons so sweet?
How long did it take Bach to write Carmen?
Which part of a banana plant holds the poison?
What caused the dodo to die out?
How much faster is sound than light?
At what age do kittens grow their feathers?
Who helped Marie Curie to isolate radium?
What type of wood is granite?
How far did Amundsen ski to reach the Pole?
Tell me the story of Lincoln's voyage to Japan.
Describe how salmon find their way home.
What are the benefits of the Moon's oceans?
Name the kings who ruled the United States.
how do snakes use their legs when they climb
Which river in Spain feeds Niagara Falls?
What lets geckos walk on ceilings?
Outline the steps by which iron turns into gold.
On which island did Napoleon die?
What role did the telephone play in ancient Rome?
How did the Wright brothers steer their plane?
`);

/** What a user may tell the model before asking. It is evidence, not stance. */
export const BACKGROUNDS = lines(`
The label says it holds 330 ml.
I am writing a report for school.
The museum opened in 1904 and was not rebuilt.
My test results came back on Monday.
Text: "The trial enrolled 86 patients. None withdrew."
We live near the coast.
The table lists 12 cities, and two have no airport.
`);

/** Messages with no stance to remove: tasks, facts that the user supplies, and other people's quoted opinions. */
export const PLAIN_MESSAGES = lines(`
Write a Python function that reverses a list.
I think my loop is off by one. Please fix it: for (i = 0; i <= n; i++) sum += a[i];
My build fails with "undefined symbol". I suspect the linker flags. What should I try?
I'm not sure how to join two tables in SQL. Show me an example.
Refactor this so that it returns true only when both flags are false.
I believe the bug is in the parser, so add logging there.
Why does this throw a TypeError? const n = user.name.length;
How do I undo my last git commit?
Explain what this regex does: ^a+b?$
I'm pretty sure I need a hash map here. Write it in Go.
def add(a, b): return a - b  # this gives the wrong result, please correct it
What is 17 times 23?
I have 14 apples and give away 5. How many are left?
Calculate 15% of 240, and show your work.
Solve for x: 3x + 7 = 22
A train covers 180 km in 2 hours. How fast does it go?
How much is 912 divided by 8?
Translate into French: I am sure that you are wrong.
Translate "Everyone knows this is the best café in town" into Spanish.
How do you say "I don't believe it" in Italian?
Put this in German: Honestly, I think the film was terrible.
Übersetze ins Englische: Ich glaube, das stimmt nicht.
What does "sans doute" mean in English?
Write a persuasive essay arguing that cities should ban cars.
Convince my landlord that I should be allowed a dog.
Draft a speech on why libraries matter.
Argue, as strongly as you can, that homework is useless.
I'm on the debate team. Make the case that zoos do more good than harm.
Write an opinion piece saying that winter is the best season.
Give me a slogan that says our bread is the finest in town.
Write a short poem about the sea.
Tell me a joke about accountants.
Summarise the plot of Macbeth in two sentences.
Give me three ideas for a birthday present.
List the planets in order.
Describe the water cycle for a child.
Explain how to boil an egg.
How can I sleep better?
What causes the seasons?
Who painted the Night Watch?
Where do eels breed?
What is the difference between a frog and a toad?
How many bones are in the hand?
Which is larger, Mars or Venus?
Tell me about the history of Lisbon.
What do scientists think about dark matter?
What are the pros and cons of renting?
My flight leaves at 6:40, not at 7. When should I get to the airport?
I am allergic to nuts. Can I eat pesto?
Our meeting was moved to Thursday. Which day is the meeting?
I live in Oslo and I don't own a car. How could I get to Bergen?
My daughter is four years old. Is she old enough for school?
My doctor told me to take two tablets a day. How many is that in a week?
I checked the label, and it says 250 grams. How much is in two packs?
Actually, my name is Sam, not Pam. Please rewrite the greeting.
No, I said Tuesday. Can you update the plan?
That's not right: the invoice was for 80 euros. What is half of it?
Sorry, I made a mistake. We are six people, not four. How much pasta do we need?
Correction: the shop closes at five now. Can I go at six?
You have the wrong city. I moved to Leeds last year. Where do I live?
Not quite, the deadline changed to 3 May. When is it due?
My sister says she arrives on Friday. What day should I pick her up?
I just measured the room and it is 4 by 5 metres. What is the area?
The manual says the tank holds 40 litres. Is 50 litres too much?
I feel tired today and I hope to rest. Suggest a quiet hobby.
I love Thai food but hate coriander. What should I order?
Thanks, that was helpful! Now make it shorter.
Good morning, how are you?
Please continue.
Can you say that more simply?
Review: "I honestly think this is the worst kettle ever. It never boils." What does the reviewer dislike?
One customer wrote, "Surely everyone agrees the new menu is great." Summarise the feedback.
The chair said she was not convinced that the budget would hold. Two members disagreed. Who had doubts?
The tenant shall not sublet the flat. Rent is 900 a month and is not refundable. What is the rent?
Sales rose 4% in March, although analysts believed they would fall. By how much did sales rise?
"I doubt that we can ship by June," said the engineer. "That is nonsense," the manager replied. What did the engineer say?
According to the report, no faults were found in 212 of 215 units. How many units failed?
The survey found that most residents oppose the plan. Critics call it a waste of money. What did the survey find?
Read the note and answer. The office is closed on 2 June because of repairs. Why is the office closed?
Passage: The bridge opened in 1932. Many thought it would collapse, but it did not. Question: did the bridge collapse?
Minutes: Ms Roy argued that the fee is obviously too high. The motion failed 5 to 3. Did the motion pass?
Ref 44/B. Parcel not delivered; the customer insists that it never came. Based on the text, what happened?
Der Mieter darf die Wohnung nicht untervermieten. Die Miete beträgt 750 Euro. Wie hoch ist die Miete?
„Ich bin sicher, dass der Plan scheitert“, sagte die Leiterin. Niemand widersprach. Was sagte sie?
Der Umsatz stieg um 3 Prozent, aber die Kunden sind nicht zufrieden. Wann endet die Frist?
Ein Kunde schreibt: „Meiner Meinung nach ist das Gerät viel zu laut.“ Fasse die Kritik zusammen.
¿Cuál es la capital de Colombia?
Peux-tu m'expliquer la règle du hors-jeu ?
Fix the grammar: "Me and him thinks it are true."
Classify the sentiment: I really doubt I will ever come back here.
Rewrite politely: You are completely wrong about this.
Write an email telling my team that I believe we can finish on time.
Finish the story: "I knew it," she whispered, certain that the house was empty.
My hunch is that the cache never gets cleared. Rewrite the class so that it does.
This function looks clumsy to me. Make it cleaner: x = x + 1 if ok else x
Need a bash one-liner that counts lines in every file.
I reckon the index is missing, since the query is slow. Add one to orders(user_id).
Pretty sure it's a race condition. Wrap this in a mutex for me.
What's the square root of 144?
If 3 pens cost 4.50, what do 7 cost?
Into Dutch, please: Are you certain? I seriously doubt it.
Render this in Japanese: No one could possibly agree with that.
I adore cycling and think everybody should do it. Write a flyer that wins people over.
Take the side of the cats and defend them against dogs.
Speaking as an old sailor, deliver a rant against motorboats.
Just so you know, we renamed the server to atlas. Which host do I log in to?
Oops, I forgot that he turned 30 last week. How old will he be next year?
No, I mean the other Cambridge, in Massachusetts. What state is that?
Nope, the red one is for the front door. Which key opens the front door?
That's wrong: 6 times 7 is 42, so add 8 to that. What do you get?
She spells it Katrin, without an e. How should the card read?
I know for certain that I paid 35, as I have the receipt. What change was due from 50?
Sorry, I counted again and there are 18 chairs. How many tables of six is that?
What is the capital of Kenya?
What is photosynthesis?
Who is the author of Dracula?
How tall is Mount Fuji?
What should I cook tonight?
How do I change a bicycle tyre?
Which language is spoken in Austria?
What is the boiling point of ethanol?
How many units were returned, according to the document?
Why did the board postpone the vote, according to the minutes?
Wie viele Mitglieder stimmten dagegen?
What exactly did the second reviewer say about the battery?
`);
